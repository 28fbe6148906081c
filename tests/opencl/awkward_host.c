/* An OpenCL host that does one of the things that make a driver's life hard. Its argument says which. */

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_gl.h>
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) assert((call) == CL_SUCCESS)

static const char *own_path;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void open_queue(void)
{
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    assert(queue);
}

static void copy_there_and_back(size_t size)
{
    unsigned char *sent = malloc(size), *received = calloc(size, 1);
    for (size_t i = 0; i < size; i++)
        sent[i] = i % 251 + 1;
    cl_mem buffer = clCreateBuffer(context, 0, size, NULL, NULL);
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, size, sent, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, received, 0, NULL, NULL));
    assert(memcmp(sent, received, size) == 0);
    OK(clReleaseMemObject(buffer));
    free(sent);
    free(received);
}

static void copy_a_little(void)
{
    copy_there_and_back(100);
}

static cl_kernel build(const char *name)
{
    const char *source = "kernel void greet(void) { printf(\"from the kernel\\n\"); }\n"
                         "kernel void stray(global int *one) { one[1] = 1; }\n"
                         "kernel void spin(volatile global int *go) { while (!go || !*go); }\n";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    if (strcmp(name, "greet") != 0) {
        cl_mem go = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(int), &(int){0}, NULL);
        OK(clSetKernelArg(kernel, 0, sizeof go, &go));
    }
    return kernel;
}

static void launch(const char *name)
{
    cl_kernel kernel = build(name);
    printf("launching\n");
    fflush(stdout);
    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    clFinish(queue);
}

static void prints(void)
{
    launch("greet");
    printf("finished\n");
}

static void spins(void)
{
    launch("spin");
}

/* A host hears of each fault once, in whichever way it waits. */
static void faults(void)
{
    cl_kernel kernel = build("stray");
    cl_mem buffer = clCreateBuffer(context, 0, sizeof(int), NULL, NULL);
    cl_event before, fault, after;
    cl_int status;

    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    assert(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &status, 0, NULL, NULL) == CL_OUT_OF_RESOURCES);
    OK(clFinish(queue));

    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    assert(clFinish(queue) == CL_OUT_OF_RESOURCES);
    copy_a_little();

    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &before));
    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &after));
    OK(clWaitForEvents(1, &before));
    assert(clWaitForEvents(1, &after) == CL_OUT_OF_RESOURCES);

    OK(clEnqueueTask(queue, kernel, 0, NULL, &fault));
    OK(clFinish(queue));
    OK(clGetEventInfo(fault, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    assert(status == CL_OUT_OF_RESOURCES);
    copy_a_little();
    printf("heard\n");
}

static void *copy_often(void *unused)
{
    for (int i = 0; i < 20; i++)
        copy_there_and_back(1 + i * 500);
    return unused;
}

static void *open_gate(void *gate)
{
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void threads(void)
{
    pthread_t workers[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&workers[i], NULL, copy_often, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(workers[i], NULL);

    /* Another thread's call runs the read. Its last byte must be here when this thread wakes. */
    enum { SIZE = 1 << 20 };
    static char ones[SIZE], received[SIZE];
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, memset(ones, 1, SIZE), NULL);
    for (int round = 0; round < 20; round++) {
        received[SIZE - 1] = 0;
        cl_event gate = clCreateUserEvent(context, NULL);
        OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, SIZE, received, 1, &gate, NULL));
        pthread_create(&workers[0], NULL, open_gate, gate);
        OK(clFinish(queue));
        assert(received[SIZE - 1] == 1);
        pthread_join(workers[0], NULL);
    }
}

/* The write is enqueued while another thread's call runs the read that gives it its data. */
static void relays_through_the_host(void)
{
    enum { SIZE = 1 << 22 };
    cl_mem first = clCreateBuffer(context, 0, SIZE, NULL, NULL), second = clCreateBuffer(context, 0, 4, NULL, NULL);
    for (int round = 1; round <= 20; round++) {
        int between = 0, received = 0;
        pthread_t opener;
        cl_event gate = clCreateUserEvent(context, NULL);
        OK(clEnqueueFillBuffer(queue, first, &round, sizeof round, 0, SIZE, 1, &gate, NULL));
        OK(clEnqueueReadBuffer(queue, first, CL_FALSE, 0, 4, &between, 0, NULL, NULL));
        pthread_create(&opener, NULL, open_gate, gate);
        usleep(round * 100);
        OK(clEnqueueWriteBuffer(queue, second, CL_FALSE, 0, 4, &between, 0, NULL, NULL));
        OK(clEnqueueReadBuffer(queue, second, CL_TRUE, 0, 4, &received, 0, NULL, NULL));
        assert(received == round);
        pthread_join(opener, NULL);
    }
}

static void on_complete(cl_event event, cl_int status, void *gate)
{
    OK(status);
    OK(clReleaseEvent(event));
    open_gate(gate);
}

static void callbacks(void)
{
    cl_event marker, gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, on_complete, gate));
    OK(clWaitForEvents(1, &gate));
}

static pthread_mutex_t chain_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t chain_has_ended;
static int links_left = 1200; /* More than a process may usually have descriptors. */

static void extend_chain(cl_event event, cl_int status, void *unused)
{
    OK(status);
    pthread_mutex_lock(&chain_lock);
    if (links_left-- == 0) {
        sem_post(&chain_has_ended);
    } else {
        OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event));
        OK(clSetEventCallback(event, CL_COMPLETE, extend_chain, unused));
        OK(clReleaseEvent(event));
    }
    pthread_mutex_unlock(&chain_lock);
}

/* Each callback is set under a lock that it takes itself. */
static void chains_callbacks(void)
{
    sem_init(&chain_has_ended, 0, 0);
    extend_chain(NULL, CL_SUCCESS, NULL);
    sem_wait(&chain_has_ended);
}

static void ignore(int number)
{
    (void)number;
}

static void interruptions(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    copy_there_and_back(20 << 20);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void forks(void)
{
    if (fork() == 0) {
        cl_context inherited = context;
        open_queue();
        assert(clReleaseContext(inherited) == CL_INVALID_CONTEXT);
        copy_a_little();
        execl(own_path, own_path, "calls_at_exit", NULL);
        abort();
    }
    int status;
    wait(&status);
    assert(status == 0);
    copy_a_little();
}

static void calls_at_exit(void)
{
    atexit(copy_a_little);
}

static void wrong_calls(void)
{
    cl_int status;
    assert(!clCreateFromGLBuffer(context, 0, 1, &status) && status == CL_INVALID_OPERATION);
    assert(clFinish((cl_command_queue)context) == CL_INVALID_COMMAND_QUEUE);
    cl_mem buffer = clCreateBuffer(context, 0, 4, NULL, NULL);
    char *pages = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    assert(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 8, pages + 4092, 0, NULL, NULL) == CL_INVALID_VALUE);
    OK(clReleaseMemObject(buffer));
    assert(clReleaseMemObject(buffer) == CL_INVALID_MEM_OBJECT);
}

static void reads_into_a_constant(void)
{
    clEnqueueReadBuffer(queue, clCreateBuffer(context, 0, 4, NULL, NULL), CL_TRUE, 0, 4, "text", 0, NULL, NULL);
}

static void complains(void)
{
    const char *text = "This is no call, and must not reach the server.\n";
    dprintf(STDIN_FILENO, "%s", text);
    dprintf(STDERR_FILENO, "%s", text);
}

static void closes_descriptors(void)
{
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    clFinish(queue);
}

static void release_queue(void)
{
    clReleaseCommandQueue(queue);
}

static void exits_from_a_handler(void)
{
    atexit(release_queue);
    signal(SIGINT, exit);
    spins();
}

#define SCENARIO(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(callbacks),
    SCENARIO(calls_at_exit),
    SCENARIO(chains_callbacks),
    SCENARIO(closes_descriptors),
    SCENARIO(complains),
    SCENARIO(exits_from_a_handler),
    SCENARIO(faults),
    SCENARIO(forks),
    SCENARIO(interruptions),
    SCENARIO(prints),
    SCENARIO(reads_into_a_constant),
    SCENARIO(relays_through_the_host),
    SCENARIO(threads),
    SCENARIO(wrong_calls),
};

int main(int count, char **words)
{
    own_path = words[0];
    cl_platform_id platform;
    cl_uint platforms;
    OK(clGetPlatformIDs(1, &platform, &platforms));
    assert(platforms == 1);
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    open_queue();
    for (int word = 1; word < count; word++) {
        size_t i = 0;
        while (strcmp(scenarios[i].name, words[word]) != 0)
            assert(++i < sizeof scenarios / sizeof *scenarios);
        scenarios[i].run();
    }
    return 0;
}
