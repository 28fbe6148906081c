/* The host of opencl_platform.py: host saxpy|matmul SOURCE SIZE LAUNCHES. It exits with 1 on a wrong result. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const char *name = argv[1], *source = argv[2];
    int is_matmul = strcmp(name, "matmul") == 0, size = atoi(argv[3]), launches = atoi(argv[4]);

    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, name, NULL);

    /* Every buffer starts as ones, and the last is the output. */
    size_t count = is_matmul ? size * size : size, bytes = count * sizeof(float);
    float *values = malloc(bytes);
    for (size_t i = 0; i < count; i++)
        values[i] = 1;
    cl_mem buffer = NULL;
    for (int index = 0; index < (is_matmul ? 3 : 2); index++) {
        buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, values, NULL);
        clSetKernelArg(kernel, index, sizeof buffer, &buffer);
    }
    if (is_matmul) {
        clSetKernelArg(kernel, 3, sizeof size, &size);
        clSetKernelArg(kernel, 4, sizeof size, &size);
    }

    size_t global[] = {size, size}, tile[] = {8, 8}, row[] = {64};
    for (int launch = 0; launch < launches; launch++) {
        clEnqueueNDRangeKernel(queue, kernel, is_matmul ? 2 : 1, NULL, global, is_matmul ? tile : row, 0, NULL, NULL);
        clFinish(queue);
    }

    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, values, 0, NULL, NULL);
    float expected = is_matmul ? size : 1 + 2 * launches;
    for (size_t i = 0; i < count; i++)
        if (values[i] != expected)
            return 1;
    return 0;
}
