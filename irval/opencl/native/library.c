/* The installable client driver. It holds no OpenCL logic: it sends each call to this process's server, and does what
 * the server asks until the result comes. protocol.py describes the messages. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

typedef uint64_t word;
_Static_assert(sizeof(void *) == sizeof(word), "irval's OpenCL platform needs a 64-bit host");

/* Data that a call is going to read. */
struct span {
    word address, size;
};

static word forward(word number, const word *arguments, size_t count, const struct span *spans, size_t span_count);
static word refuse_through(word errcode_ret);

/* A call is refused while this is set. It can only come from a signal handler, typically one that calls exit(), and it
 * would wait for ever for the call that the signal has interrupted. */
static _Thread_local volatile int is_in_call;
static _Thread_local int is_callback_thread;

/* The protocol's constants, a function for each entry point, and dispatch_table. */
#include "generated.h"

enum { PAGE_BYTES = 4096, MAX_IDLE_CHANNELS = 64, HIGH_DESCRIPTOR = 512, NO_SOCKET = -1, SECOND = 1000000000 };

/* A handle is the address of one of these slots, in which the loader expects the dispatch table. */
static const void *handles[MAX_HANDLES];

static pthread_mutex_t server_lock = PTHREAD_MUTEX_INITIALIZER;
static int server = NO_SOCKET;
static word forks;

/* Each call in progress has a channel to itself, so threads and callbacks never wait for one another here. */
static atomic_int idle_channels[MAX_IDLE_CHANNELS];

/* The program's exit handlers do not run, since they may call OpenCL. */
static _Noreturn void end_program(int status)
{
    fflush(stdout);
    _exit(status);
}

static int open_folder(void)
{
    const char *path = getenv(FOLDER_VARIABLE);
    return open(path ? path : "", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* `irval exec` is told too, since a script that has started this program may ignore its status. */
static _Noreturn void fail(const char *what)
{
    dprintf(STDERR_FILENO, "irval: %s: %s\n", what, strerror(errno));
    dprintf(openat(open_folder(), FAILURES_NAME, O_WRONLY | O_APPEND), "%c", STATUS_NO_SERVER);
    end_program(STATUS_NO_SERVER);
}

/* How many bytes a send or a receive has moved. */
static size_t moved(ssize_t result)
{
    if (result > 0)
        return result;
    if (result == 0)
        errno = ECONNRESET;
    if (errno == EINTR)
        return 0;
    if (errno == EFAULT) {
        dprintf(STDERR_FILENO, "irval: the program gave OpenCL a pointer to memory that it does not have\n");
        abort();
    }
    if (errno == EBADF || errno == ENOTSOCK)
        fail("the program has closed a descriptor of the OpenCL platform's");
    fail("the OpenCL platform has ended, so the program cannot go on");
}

static void send_bytes(int channel, const void *data, size_t size)
{
    for (size_t done = 0; done < size;)
        done += moved(send(channel, (const char *)data + done, size - done, MSG_NOSIGNAL));
}

static void send_word(int channel, word value)
{
    send_bytes(channel, &value, sizeof value);
}

static void receive_bytes(int channel, void *data, size_t size)
{
    for (size_t done = 0; done < size;)
        done += moved(recv(channel, (char *)data + done, size - done, 0));
}

/* Programs use low descriptors without asking: they print to a standard stream that is closed, put files at fixed
 * numbers, or close all and open others. The limit on open files may rule out a high one. */
static int out_of_the_way(int descriptor)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (copy < 0)
        copy = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0)
        fail("cannot connect to the OpenCL platform");
    close(descriptor);
    return copy;
}

static void connect_to_server(void)
{
    int folder = open_folder();
    if (folder < 0)
        fail("OpenCL works only while `irval exec` runs: cannot open $" FOLDER_VARIABLE);

    /* The folder's own path may be too long for the address of a socket. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder);
    server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || TEMP_FAILURE_RETRY(connect(server, (struct sockaddr *)&address, sizeof address)) < 0)
        fail("cannot connect to the OpenCL platform");
    close(folder);
    server = out_of_the_way(server);

    word greeting[] = {(word)handles, (word)dispatch_table, forks};
    send_bytes(server, greeting, sizeof greeting);
}

static void send_socket_to_server(int descriptor)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    struct iovec one_byte = {"", 1};
    struct msghdr message = {
        .msg_iov = &one_byte, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    while (moved(sendmsg(server, &message, MSG_NOSIGNAL)) == 0)
        continue;
}

static int open_channel(void)
{
    int ends[2];
    pthread_mutex_lock(&server_lock);
    if (server == NO_SOCKET)
        connect_to_server();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        fail("cannot connect to the OpenCL platform");
    send_socket_to_server(ends[1]);
    close(ends[1]);
    pthread_mutex_unlock(&server_lock);
    return out_of_the_way(ends[0]);
}

static int take_channel(void)
{
    for (size_t i = 0; i < MAX_IDLE_CHANNELS; i++) {
        int channel = atomic_exchange(&idle_channels[i], NO_SOCKET);
        if (channel != NO_SOCKET)
            return channel;
    }
    return open_channel();
}

static void give_back(int channel)
{
    for (size_t i = 0; i < MAX_IDLE_CHANNELS; i++)
        if (atomic_compare_exchange_strong(&idle_channels[i], &(int){NO_SOCKET}, channel))
            return;
    close(channel);
}

/* A wrong call may give a wrong size, and must get its error code. A read within one page cannot crash it. */
static int is_safe_to_read(struct span span)
{
    return span.address >= PAGE_BYTES && span.size <= PAGE_BYTES - span.address % PAGE_BYTES;
}

static size_t append(char *message, size_t used, const void *data, size_t size)
{
    memcpy(message + used, data, size);
    return used + size;
}

static void send_call(int channel, word number, const word *arguments, size_t count, const struct span *spans,
                      size_t span_count)
{
    char message[MAX_CALL_BYTES];
    word size = append(message, sizeof size, &number, sizeof number);
    size = append(message, size, arguments, count * sizeof *arguments);
    for (size_t i = 0; i < span_count; i++) {
        if (is_safe_to_read(spans[i]) && size + sizeof spans[i] + spans[i].size <= sizeof message) {
            size = append(message, size, &spans[i], sizeof spans[i]);
            size = append(message, size, (const void *)spans[i].address, spans[i].size);
        }
    }
    append(message, 0, &size, sizeof size);
    send_bytes(channel, message, size);
}

static void send_string(int channel, const char *text)
{
    size_t length = strlen(text);
    send_word(channel, length);
    send_bytes(channel, text, length);
}

/* Through stdio, so that it keeps its place among what the program prints. */
static void print(int channel, size_t size)
{
    while (size > 0) {
        char text[PAGE_BYTES];
        size_t part = size < sizeof text ? size : sizeof text;
        receive_bytes(channel, text, part);
        fwrite(text, 1, part, stdout);
        size -= part;
    }
    fflush(stdout);
}

static word allocate(size_t size)
{
    void *memory;
    return posix_memalign(&memory, PAGE_BYTES, size) == 0 ? (word)memory : 0;
}

static void call_back(int channel, word function)
{
    word arguments[CALLBACK_ARGUMENTS];
    receive_bytes(channel, arguments, sizeof arguments);
    is_in_call = 0;
    ((void (*)(word, word, word, word))function)(arguments[0], arguments[1], arguments[2], arguments[3]);
    is_in_call = 1;
    send_word(channel, 0);
}

static word serve_requests(int channel);

static void *run_callbacks(void *channel)
{
    is_callback_thread = is_in_call = 1;
    serve_requests((intptr_t)channel);
    return NULL;
}

/* Some programs expect a callback to have run when the call returns, and others hold a lock that it needs. So the call
 * waits, but not for long. A callback's own calls do not wait, or a chain of callbacks would pile up threads. */
static void hand_over(int channel)
{
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, run_callbacks, (void *)(intptr_t)channel)))
        fail("cannot start a thread for OpenCL's callbacks");
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += SECOND / 4;
    deadline.tv_sec += deadline.tv_nsec / SECOND;
    deadline.tv_nsec %= SECOND;
    if (is_callback_thread || pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

/* The channel is no longer the caller's afterwards. */
static word serve_requests(int channel)
{
    for (;;) {
        struct {
            word kind, first, second;
        } request;
        receive_bytes(channel, &request, sizeof request);
        switch (request.kind) {
        case REQUEST_RETURN: give_back(channel); return request.first;
        case REQUEST_HAND_OVER: hand_over(channel); return request.first;
        case REQUEST_READ: send_bytes(channel, (const void *)request.first, request.second); break;
        case REQUEST_READ_STRING: send_string(channel, (const char *)request.first); break;
        case REQUEST_WRITE: receive_bytes(channel, (void *)request.first, request.second); break;
        case REQUEST_PRINT: print(channel, request.first); break;
        case REQUEST_ALLOCATE: send_word(channel, allocate(request.first)); break;
        case REQUEST_FREE: free((void *)request.first); break;
        case REQUEST_CALL: call_back(channel, request.first); break;
        case REQUEST_CONFIRM: send_word(channel, 0); break;
        case REQUEST_EXIT: end_program(request.first);
        }
    }
}

static word forward(word number, const word *arguments, size_t count, const struct span *spans, size_t span_count)
{
    /* A thread that was cancelled here would leave the server in the middle of a call. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_in_call = 1;
    int channel = take_channel();
    send_call(channel, number, arguments, count, spans, span_count);
    word result = serve_requests(channel);
    is_in_call = 0;
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

static word refuse_through(word errcode_ret)
{
    if (errcode_ret)
        *(int32_t *)errcode_ret = OUT_OF_RESOURCES;
    return 0;
}

static void before_fork(void)
{
    pthread_mutex_lock(&server_lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&server_lock);
}

/* The child gets a server of its own if it calls OpenCL, and does not keep its parent's alive. */
static void after_fork_in_child(void)
{
    for (size_t i = 0; i < MAX_IDLE_CHANNELS; i++)
        close(atomic_exchange(&idle_channels[i], NO_SOCKET));
    close(server);
    server = NO_SOCKET;
    forks++;
    pthread_mutex_unlock(&server_lock);
}

__attribute__((constructor)) static void initialize(void)
{
    for (size_t i = 0; i < MAX_HANDLES; i++)
        handles[i] = dispatch_table;
    for (size_t i = 0; i < MAX_IDLE_CHANNELS; i++)
        idle_channels[i] = NO_SOCKET;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* The loader finds everything else through this. */
word clGetExtensionFunctionAddress(word name)
{
    return irval_clGetExtensionFunctionAddress(name);
}
