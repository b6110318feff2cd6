// Calls cuBLAS and cuDNN, and holds a kernel. It needs no GPU to run.
#include <cstdio>

#include <cublas_v2.h>
#include <cudnn.h>

__global__ void twice(float *values) { values[threadIdx.x] *= 2; }

int main() {
    int cublas = 0;
    if (cublasGetProperty(MAJOR_VERSION, &cublas) != CUBLAS_STATUS_SUCCESS) return 1;
    std::printf("cuBLAS %d, cuDNN %zu\n", cublas, cudnnGetVersion());
    return cudnnGetVersion() == CUDNN_VERSION ? 0 : 1;
}
