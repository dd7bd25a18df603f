// The three operators on a CUDA stream; docs/operators.md has their contracts.
//
// No call allocates or waits, so all can be captured in a graph, and each gives the same bits run to run.
// Features are FP32, or FP16 where `half` is set. Each returns a cudaError_t, and needs a `workspace` of the
// size that its companion gives, aligned to 16 bytes, whose contents don't matter.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#define CLUIE_EXPORT extern "C" __attribute__((visibility("default")))

// k, v and y are (batch, tokens, channels). `shares`, FP32 and alike, may be null; the backward pass needs it.
CLUIE_EXPORT size_t cluie_cuda_wkv_workspace(int batch, int tokens, int channels);
CLUIE_EXPORT int cluie_cuda_wkv(const void* k, const void* v, const float* w, const int32_t* order, int batch,
                                int tokens, int channels, int half, void* y, float* shares, void* workspace,
                                cudaStream_t stream);
CLUIE_EXPORT int cluie_cuda_wkv_backward(const void* v, const void* y, const float* shares, const void* grad_y,
                                         const int32_t* order, int batch, int tokens, int channels, int half,
                                         void* grad_k, void* grad_v, float* grad_w, void* workspace,
                                         cudaStream_t stream);

// x is (batch, height, width, channels). `labels` and `places`, each (batch, tokens), may be null: they get each
// token's cluster, and that cluster's place in the trajectory.
CLUIE_EXPORT size_t cluie_cuda_reorder_workspace(int batch, int height, int width, int channels, int clusters);
CLUIE_EXPORT int cluie_cuda_reorder(const void* x, int batch, int height, int width, int channels, int clusters,
                                    int half, int32_t* order, int32_t* labels, int32_t* places, void* workspace,
                                    cudaStream_t stream);

// `weight` is (channels, window, window), and `scale` is one number on the device.
CLUIE_EXPORT size_t cluie_cuda_dmlp_workspace(int batch, int height, int width);
CLUIE_EXPORT int cluie_cuda_dmlp(const void* x, const float* weight, const float* scale, int batch, int height,
                                 int width, int channels, int window, int half, void* out, void* workspace,
                                 cudaStream_t stream);

CLUIE_EXPORT const char* cluie_cuda_error_text(int error);

// CUDA graphs, which pycuda lacks. Ending a capture gives the graph, and ends it even when it fails.
CLUIE_EXPORT int cluie_cuda_begin_capture(cudaStream_t stream);
CLUIE_EXPORT int cluie_cuda_end_capture(cudaStream_t stream, cudaGraphExec_t* runnable);
CLUIE_EXPORT int cluie_cuda_launch_graph(cudaGraphExec_t runnable, cudaStream_t stream);
CLUIE_EXPORT int cluie_cuda_destroy_graph(cudaGraphExec_t runnable);

namespace cluie {

constexpr int kMaxClusters = 32;
constexpr int kMaxBatch = 65535;  // a grid's height
constexpr int kMaxTokens = 1 << 28;

}  // namespace cluie
