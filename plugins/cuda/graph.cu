// CUDA graph capture and error texts for Python, since pycuda has no graphs.
#include "kernels.h"

const char* cluie_cuda_error_text(int error) { return cudaGetErrorString(static_cast<cudaError_t>(error)); }

int cluie_cuda_begin_capture(cudaStream_t stream) {
  return cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
}

int cluie_cuda_end_capture(cudaStream_t stream, cudaGraphExec_t* runnable) {
  cudaGraph_t graph = nullptr;
  cudaError_t error = cudaStreamEndCapture(stream, &graph);
  if (error == cudaSuccess) error = cudaGraphInstantiateWithFlags(runnable, graph, 0);
  if (graph) cudaGraphDestroy(graph);
  cudaGetLastError();  // or the next launch would be blamed for it
  return error;
}

int cluie_cuda_launch_graph(cudaGraphExec_t runnable, cudaStream_t stream) {
  return cudaGraphLaunch(runnable, stream);
}

int cluie_cuda_destroy_graph(cudaGraphExec_t runnable) { return cudaGraphExecDestroy(runnable); }
