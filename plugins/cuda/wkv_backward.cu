// Eq. 8 is y[i] = (1 - s[i]) y[i-1] + s[i] v[i] with s the shares, so the way back needs no exponential.
// With P(j, i) the product of 1 - s over j < l <= i, it carries, from the last token to the first,
//   pull[j]  = sum over i >= j of g[i] P(j, i)    and    drift[j] = sum over i > j of g[i] P(j, i) (y[j] - y[i]).
#include "scan.cuh"

namespace cluie {
namespace {

// What a stretch of tokens makes of the pull p and drift d that enter it:
// (kept p + pull, kept d + leak p + drift). With none entering, that is just its own pull and drift.
struct alignas(16) Passage {
  float kept, leak, pull, drift;

  __device__ static Passage nothing() { return {1, 0, 0, 0}; }

  __device__ Passage then(const Passage& next) const {
    return {next.kept * kept, next.kept * leak + next.leak * kept, next.kept * pull + next.pull,
            next.kept * drift + next.leak * pull + next.drift};
  }
};

template <class T>
struct Arrays {
  const T *v, *y, *grad_y;
  const float* shares;
  T *grad_k, *grad_v;
};

// After the walk, a chunk's `drift` holds the sum of its tokens' drifts.
template <class T, bool kWalk>
__global__ void __launch_bounds__(kScanThreads) scan_chunks_back(Arrays<T> arrays, Sequence sequence, Passage* passages) {
  const Lane lane(sequence);
  if (lane.count == 0) return;
  Passage state = kWalk ? passages[lane.slot] : Passage::nothing();
  const bool last = lane.first + lane.count == sequence.tokens;
  float next_y = read(arrays.y + lane.at(last ? lane.count - 1 : lane.count)), drifts = 0;
  for (int i = lane.count - 1; i >= 0; --i) {
    const size_t at = lane.at(i);
    const float y = read(arrays.y + at), share = arrays.shares[at];
    state = state.then({1, y - next_y, read(arrays.grad_y + at), 0});
    if (kWalk) {
      write(arrays.grad_v + at, share * state.pull);
      write(arrays.grad_k + at, share * (state.pull * (read(arrays.v + at) - y) + state.drift));
      drifts += state.drift;
    }
    state = {state.kept - share * state.kept, state.leak - share * state.leak, state.pull - share * state.pull,
             state.drift - share * state.drift};
    next_y = y;
  }
  if (kWalk) state.drift = drifts;
  passages[lane.slot] = state;
}

// A block a channel, adding in a fixed order.
__global__ void __launch_bounds__(kChainThreads) sum_drifts(const Passage* passages, size_t chunks, float* grad_w) {
  __shared__ float totals[kChainThreads];
  float total = 0;
  for (size_t chunk = threadIdx.x; chunk < chunks; chunk += kChainThreads) {
    total += passages[chunk * gridDim.x + blockIdx.x].drift;
  }
  totals[threadIdx.x] = total;
  for (unsigned reach = kChainThreads / 2; reach; reach /= 2) {
    __syncthreads();
    if (threadIdx.x < reach) totals[threadIdx.x] += totals[threadIdx.x + reach];
  }
  if (threadIdx.x == 0) grad_w[blockIdx.x] = -totals[0];
}

}  // namespace
}  // namespace cluie

using namespace cluie;

int cluie_cuda_wkv_backward(const void* v, const void* y, const float* shares, const void* grad_y,
                            const int32_t* order, int batch, int tokens, int channels, int half, void* grad_k,
                            void* grad_v, float* grad_w, void* workspace, cudaStream_t stream) {
  if (!fits(batch, 1, tokens, channels)) return cudaErrorInvalidValue;
  const Sequence sequence{order, tokens, channels};
  Passage* passages = static_cast<Passage*>(workspace);
  return with_type(half, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    const Arrays<T> arrays{static_cast<const T*>(v), static_cast<const T*>(y), static_cast<const T*>(grad_y),
                           shares,                   static_cast<T*>(grad_k),  static_cast<T*>(grad_v)};
    launch(scan_chunks_back<T, false>, sequence.grid(batch), kScanThreads, stream, arrays, sequence, passages);
    launch(chain<Passage, true>, dim3(channels, batch), kChainThreads, stream, passages, sequence.chunks());
    launch(scan_chunks_back<T, true>, sequence.grid(batch), kScanThreads, stream, arrays, sequence, passages);
    launch(sum_drifts, channels, kChainThreads, stream, passages, size_t(batch) * sequence.chunks(), grad_w);
  });
}
