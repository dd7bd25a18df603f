// Runs an operator on memory that nothing has written, and then as a CUDA graph on new input.
#pragma once

#include <cuda_fp16.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <list>
#include <numeric>
#include <random>
#include <vector>

#include "../cuda/kernels.h"

#define EXPECT(condition) \
  if (!(condition)) std::fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), std::exit(1)

namespace trial {

using Bytes = std::vector<char>;
using Enqueue = std::function<int(const void* const* inputs, void* output, void* workspace, cudaStream_t stream)>;

enum Kind { kFloat, kHalf, kIndex };

struct Tensor {
  Kind kind;
  std::vector<int64_t> shape;

  size_t count() const { return std::accumulate(shape.begin(), shape.end(), size_t(1), std::multiplies<>()); }
  size_t bytes() const { return count() * (kind == kHalf ? 2 : 4); }

  // Indices are a permutation for each image, and numbers lie between 0 and 1.
  Bytes random(std::mt19937& random) const {
    Bytes data(bytes());
    int32_t* indices = reinterpret_cast<int32_t*>(data.data());
    for (size_t i = 0; i < count(); ++i) {
      const float value = std::uniform_real_distribution<float>()(random);
      if (kind == kFloat) reinterpret_cast<float*>(data.data())[i] = value;
      if (kind == kHalf) reinterpret_cast<__half*>(data.data())[i] = __float2half(value);
      if (kind == kIndex) {
        indices[i] = i % shape[1];
        std::swap(indices[i], indices[i - random() % (indices[i] + 1)]);
      }
    }
    return data;
  }
};

// It starts unwritten, so that compute-sanitizer's initcheck sees a read that comes before its write.
class DeviceMemory {
 public:
  explicit DeviceMemory(size_t size) : size_(size) { EXPECT(cudaMalloc(&address, size_) == cudaSuccess); }
  DeviceMemory(const DeviceMemory&) = delete;
  ~DeviceMemory() { cudaFree(address); }

  void write(const Bytes& content) {
    EXPECT(cudaMemcpy(address, content.data(), size_, cudaMemcpyHostToDevice) == cudaSuccess);
    EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  }

  Bytes read() const {
    Bytes content(size_);
    EXPECT(cudaDeviceSynchronize() == cudaSuccess);
    EXPECT(cudaMemcpy(content.data(), address, size_, cudaMemcpyDeviceToHost) == cudaSuccess);
    return content;
  }

  void* address = nullptr;

 private:
  size_t size_;
};

struct Operator {
  const char* name;
  std::vector<Tensor> inputs;
  Tensor output;
  size_t workspace;
  Enqueue kernel;
};

constexpr int32_t kClusters = 6;

// The three that have plugins.
inline std::vector<Operator> operators(bool half) {
  constexpr int B = 2, H = 19, W = 37, C = 40, N = H * W;
  const Tensor tokens{half ? kHalf : kFloat, {B, N, C}}, image{tokens.kind, {B, H, W, C}}, order{kIndex, {B, N}};
  const auto floats = [](const void* data) { return static_cast<const float*>(data); };
  return {
      {"CluieWkv", {tokens, tokens, {kFloat, {C}}, order}, tokens, cluie_cuda_wkv_workspace(B, N, C),
       [=](auto in, void* out, void* work, cudaStream_t stream) {
         return cluie_cuda_wkv(in[0], in[1], floats(in[2]), static_cast<const int32_t*>(in[3]), B, N, C, half, out, nullptr, work, stream);
       }},
      {"CluieReorder", {image}, order, cluie_cuda_reorder_workspace(B, H, W, C, kClusters),
       [=](auto in, void* out, void* work, cudaStream_t stream) {
         return cluie_cuda_reorder(in[0], B, H, W, C, kClusters, half, static_cast<int32_t*>(out), nullptr, nullptr, work, stream);
       }},
      {"CluieDmlp", {image, {kFloat, {C, 5, 5}}, {kFloat, {1}}}, image, cluie_cuda_dmlp_workspace(B, H, W),
       [=](auto in, void* out, void* work, cudaStream_t stream) {
         return cluie_cuda_dmlp(in[0], floats(in[1]), floats(in[2]), B, H, W, C, 5, half, out, work, stream);
       }},
  };
}

// Holds `enqueue` to the kernel's own bits: once directly, and then twice as a graph, each time on new input.
inline void check(const Operator& test, const Enqueue& enqueue, size_t workspace_bytes) {
  std::mt19937 random(1);
  std::list<DeviceMemory> memories;
  std::vector<const void*> inputs;
  for (const Tensor& input : test.inputs) inputs.push_back(memories.emplace_back(input.bytes()).address);
  DeviceMemory result(test.output.bytes()), workspace(workspace_bytes);
  cudaStream_t stream;
  cudaGraphExec_t graph = nullptr;
  EXPECT(cudaStreamCreate(&stream) == cudaSuccess);
  Bytes before;
  for (int turn = 0; turn < 3; ++turn) {
    if (turn == 1) {
      EXPECT(cluie_cuda_begin_capture(stream) == 0);
      EXPECT(enqueue(inputs.data(), result.address, workspace.address, stream) == 0);
      EXPECT(cluie_cuda_end_capture(stream, &graph) == 0);
    }
    auto memory = memories.begin();
    for (const Tensor& input : test.inputs) memory++->write(input.random(random));
    EXPECT((turn ? cluie_cuda_launch_graph(graph, stream) : enqueue(inputs.data(), result.address, workspace.address, stream)) == 0);
    DeviceMemory expected(test.output.bytes()), dirty(test.workspace);
    dirty.write(Bytes(test.workspace, 0x7f));
    EXPECT(test.kernel(inputs.data(), expected.address, dirty.address, stream) == 0);
    EXPECT(result.read() == expected.read() && result.read() != before);
    before = result.read();
  }
  EXPECT(cluie_cuda_destroy_graph(graph) == 0 && cudaStreamDestroy(stream) == cudaSuccess);
  std::printf("%s in %s: ok\n", test.name, test.inputs[0].kind == kHalf ? "FP16" : "FP32");
}

}  // namespace trial
