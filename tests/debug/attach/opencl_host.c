/* Launches the kernels that its arguments name. `string` is in a program that has no file; the rest are kernel.cl's. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static const char *STRING = "kernel void string(global int *a) {\n"
                            "    int first = a[0];\n"
                            "    int second = first + 1;\n"
                            "    a[get_global_id(0)] += second - first;\n"
                            "}\n";

static cl_program build(cl_context context, const char *text) {
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    return program;
}

int main(int count, char **names) {
    static char text[4096];
    FILE *file = fopen("kernel.cl", "r");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return 2;
    int numbers[] = {0, 1, 2, 3};
    size_t size = 4;
    cl_device_id device;
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
    cl_program from_file = build(context, text);
    for (int i = 1; i < count; i++) {
        cl_program program = strcmp(names[i], "string") ? from_file : build(context, STRING);
        cl_kernel kernel = clCreateKernel(program, names[i], NULL);
        cl_event event;
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, &event);
        if (clWaitForEvents(1, &event) != CL_SUCCESS)
            printf("%s failed\n", names[i]);
    }
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL);
    printf("host got %d %d %d %d\n", numbers[0], numbers[1], numbers[2], numbers[3]);
    return 0;
}
