/* An ordinary OpenCL program that adds up numbers. Its kernel lacks a barrier.
 *
 *     cc examples/racy_sum/host.c -lOpenCL -o sum
 *     irval exec --check -- ./sum
 */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 64 };

/* Each round reads what other work items wrote in the round before. The cure is a barrier at the end of the loop. */
static const char *source =
    "kernel void sum(global const int *values, global int *total, local int *partial)\n"
    "{\n"
    "    int item = get_local_id(0);\n"
    "    partial[item] = values[item];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {\n"
    "        if (item < stride)\n"
    "            partial[item] += partial[item + stride];\n"
    "    }\n"
    "    if (item == 0)\n"
    "        *total = partial[0];\n"
    "}\n";

static void check(cl_int status, const char *step)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "cannot %s: OpenCL error %d\n", step, status);
        exit(EXIT_FAILURE);
    }
}

static cl_kernel build_kernel(cl_context context)
{
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "create the program");
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL), "build the program");
    cl_kernel kernel = clCreateKernel(program, "sum", &status);
    check(status, "create the kernel");
    clReleaseProgram(program);
    return kernel;
}

static cl_int sum_on_device(cl_context context, cl_command_queue queue, cl_int values[COUNT])
{
    cl_int status, total;
    size_t items = COUNT, bytes = COUNT * sizeof *values;
    cl_mem input = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, values, &status);
    check(status, "create the input");
    cl_mem output = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof total, NULL, &status);
    check(status, "create the output");

    cl_kernel kernel = build_kernel(context);
    check(clSetKernelArg(kernel, 0, sizeof input, &input), "set `values`");
    check(clSetKernelArg(kernel, 1, sizeof output, &output), "set `total`");
    check(clSetKernelArg(kernel, 2, bytes, NULL), "set `partial`");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL), "launch the kernel");
    check(clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof total, &total, 0, NULL, NULL), "read the total");

    clReleaseKernel(kernel);
    clReleaseMemObject(output);
    clReleaseMemObject(input);
    return total;
}

int main(void)
{
    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL), "find a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "create a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "create a queue");

    cl_int values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i + 1;
    printf("1 + ... + %d = %d\n", COUNT, sum_on_device(context, queue, values));

    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
