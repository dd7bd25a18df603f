// Steps 1 and 2 of the reorder contract. One function serves every round: it labels its tokens by the centres
// that the round before summed up, and adds them to this round's sums.
#include "reorder.cuh"

namespace cluie {
namespace {

constexpr int kSampleTarget = 1024;
constexpr int kFewTokens = 512;  // up to which a thread for each token would leave most of a GPU idle
constexpr int kSpread = 8;       // threads for each of them then

struct Sample {
  int stride, columns, count;

  __host__ __device__ Sample(int height, int width, int stride)
      : stride(stride), columns(ceil_div(width, stride)), count(columns * ceil_div(height, stride)) {}
};

// A token's kLanes threads share out its clusters to label it. All threads share out the channels to load and to sum.
template <int kClusters, int kLanes>
struct Shared {
  static constexpr int kTokens = kTokenThreads / kLanes;
  static constexpr int kTile = kLanes == 1 ? 32 : kTokenThreads;  // channels that are here at once
  static constexpr int kGroups = kTokenThreads / kTile;

  float features[kTokens][kTile + 1];
  alignas(16) float directions[kTile][kClusters];
  alignas(16) float offsets[kTile][kClusters];
  float sums[kGroups][kClusters][kTile];
  float scales[kTokens];
  int tokens[kTokens];
  float distances[kTokenThreads];  // each thread's least, lane after lane
  int labels[kTokenThreads];       // and its cluster; in the end the first lane has the token's
  int sources[kClusters];          // the round that last gave each cluster a member, or -1
  float shares[kClusters];         // turns that round's sums into a mean
  int counts[kClusters];

  // A warp reads a token's channels together. Here and below, every load comes before the first store, or each load
  // would wait for the last. What lies past the last token or channel repeats another, and counts for nothing.
  template <class T>
  __device__ void stage_features(const T* x, int channels, int first_channel) {
    const int c = threadIdx.x % kTile, group = threadIdx.x / kTile;
    const T* column = x + lesser(first_channel + c, channels - 1);
    int rows[kTokens / kGroups];
    T values[kTokens / kGroups];
#pragma unroll
    for (int n = 0; n < kTokens / kGroups; ++n) rows[n] = tokens[group + n * kGroups];
#pragma unroll
    for (int n = 0; n < kTokens / kGroups; ++n) values[n] = column[size_t(rows[n]) * channels];
#pragma unroll
    for (int n = 0; n < kTokens / kGroups; ++n) features[group + n * kGroups][c] = read(values + n);
  }

  // But for a term shared by all, a cluster's squared distance from z is the sum of offset + z direction.
  // Both are measured from centre 0, so that centres close together are still told apart in FP32.
  __device__ void stage_centres(const Trajectory& work, int first_channel) {
    constexpr int kEach = kClusters / kGroups;
    const int c = threadIdx.x % kTile, first = threadIdx.x / kTile * kEach;
    const Total* column = work.sums + lesser(first_channel + c, work.channels - 1);
    const auto cluster = [=](int n) { return n < kEach ? first + n : 0; };
    Total totals[kEach + 1];
#pragma unroll
    for (int n = 0; n <= kEach; ++n) {
      const int k = cluster(n);
      totals[n] = sources[k] < 0 ? 0 : column[size_t(sources[k] * work.clusters + k) * work.channels];
    }
    const auto centre = [&](int n) { return static_cast<long long>(totals[n]) * shares[cluster(n)]; };
    const float origin = centre(kEach);
#pragma unroll
    for (int n = 0; n < kEach; ++n) {
      const float own = centre(n);
      directions[c][first + n] = 2 * (origin - own);
      offsets[c][first + n] = (own - origin) * (own + origin);
    }
  }

  // Leaves each token's 1 / norm in `scales`, and gives its nearest centre to its first lane.
  template <class T>
  __device__ int nearest_centre(const T* x, const Trajectory& work) {
    constexpr int kEach = kClusters / kLanes;
    const int token = threadIdx.x % kTokens, own = threadIdx.x / kTokens * kEach;
    float squares = 0, dots[kEach] = {}, bases[kEach] = {};
    for (int first = 0; first < work.channels; first += kTile) {
      __syncthreads();
      stage_features(x, work.channels, first);
      stage_centres(work, first);
      __syncthreads();
      const int count = lesser(kTile, work.channels - first);
#pragma unroll 4
      for (int c = 0; c < count; ++c) {
        const float value = features[token][c];
        float steps[kEach], terms[kEach];
#pragma unroll
        for (int k = 0; k < kEach; ++k) steps[k] = directions[c][own + k], terms[k] = offsets[c][own + k];
        squares += value * value;
#pragma unroll
        for (int k = 0; k < kEach; ++k) dots[k] += value * steps[k], bases[k] += terms[k];
      }
    }
    const float scale = 1.f / (sqrtf(squares) + 1e-6f);
    int best = 0;
    float least = 0;  // cluster 0's, as it is the origin
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      const float distance = bases[k] + dots[k] * scale;
      if (own + k > 0 && sources[own + k] >= 0 && distance < least) best = own + k, least = distance;
    }
    labels[threadIdx.x] = best, distances[threadIdx.x] = least;
    __syncthreads();
    if (own > 0) return best;
    scales[token] = scale;
#pragma unroll
    for (int lane = 1; lane < kLanes; ++lane) {
      const int other = lane * kTokens + token;
      if (distances[other] < least) best = labels[other], least = distances[other];
    }
    return best;
  }

  template <class T>
  __device__ void add_to_sums(const T* x, const Trajectory& work, int round, int count) {
    const int c = threadIdx.x % kTile, group = threadIdx.x / kTile;
    for (int first = 0; first < work.channels; first += kTile) {
      __syncthreads();
      if (work.channels > kTile) stage_features(x, work.channels, first);  // else they are still there
      for (int k = 0; k < kClusters; ++k) sums[group][k][c] = 0;
      __syncthreads();
      for (int i = group; i < count; i += kGroups) {
        // Centres are means of normalised tokens (Eq. 2), and prototypes of plain ones (Eq. 4).
        sums[group][labels[i]][c] += features[i][c] * (round == kFinalRound ? 1.f : scales[i]);
      }
      __syncthreads();
      for (int k = group; k < work.clusters && first + c < work.channels; k += kGroups) {
        if (counts[k] == 0) continue;
        float sum = 0;
        for (int g = 0; g < kGroups; ++g) sum += sums[g][k][c];
        atomicAdd(&work.sums[size_t(round * work.clusters + k) * work.channels + first + c], Total(llrintf(sum * kFixedPoint)));
      }
    }
  }

  template <class T>
  __device__ void cluster_round(const T* x, const Trajectory& work, Sample sample, int round, Block block) {
    x += size_t(block.image) * work.tokens() * work.channels;
    const int thread = threadIdx.x, index = block.index * kTokens + thread;
    const int count = lesser(kTokens, sample.count - block.index * kTokens);
    if (thread < kTokens) {
      tokens[thread] = thread < count ? (index / sample.columns * work.width + index % sample.columns) * sample.stride : 0;
    }
    if (thread < kClusters) {
      int source = thread < work.clusters ? round - 1 : -1;
      while (source >= 0 && work.counts[source * work.clusters + thread] == 0) --source;  // an emptied one keeps its centre
      sources[thread] = source;
      shares[thread] = source < 0 ? 0.f : 1.f / (kFixedPoint * work.counts[source * work.clusters + thread]);
      counts[thread] = 0;
    }
    const int nearest = nearest_centre(x, work);
    if (thread < count) {
      const int label = labels[thread] = round == 0 ? 1LL * index * work.clusters / sample.count : nearest;
      atomicAdd(&counts[label], 1);
      if (round == kFinalRound) work.labels[index] = label;
    }
    add_to_sums(x, work, round, count);
    if (thread < work.clusters) atomicAdd(&work.counts[round * work.clusters + thread], counts[thread]);
  }
};

// The workspace is cleared, and then each round is a phase.
template <class T, int kClusters, int kLanes>
struct KMeans {
  static constexpr int kCount = 1 + kRounds;
  const T* x;
  Trajectory batch;
  int stride;

  __host__ __device__ Sample sample(int phase) const { return {batch.height, batch.width, phase - 1 == kFinalRound ? 1 : stride}; }
  __host__ __device__ int lanes(int phase) const { return sample(phase).count <= kFewTokens ? kLanes : 1; }
  __host__ __device__ int blocks(int phase) const { return phase ? ceil_div(sample(phase).count, kTokenThreads / lanes(phase)) : 1; }

  __device__ void run(int phase, Block block) const {
    __shared__ union {
      Shared<kClusters, kLanes> few;
      Shared<kClusters, 1> many;
    } shared;
    const Trajectory work = batch.image(block);
    if (phase == 0) work.clear();
    else if (lanes(phase) > 1) shared.few.cluster_round(x, work, sample(phase), phase - 1, block);
    else shared.many.cluster_round(x, work, sample(phase), phase - 1, block);
  }
};

}  // namespace

int label_tokens(const void* x, int half, const Trajectory& work, int batch, cudaStream_t stream) {
  int stride = 1;
  while (1LL * stride * stride * kSampleTarget < work.tokens()) ++stride;
  return with_type(half, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    const T* features = static_cast<const T*>(x);
    if (work.clusters <= 8) return launch_phases(KMeans<T, 8, kSpread>{features, work, stride}, batch, stream);
    launch_phases(KMeans<T, kMaxClusters, 1>{features, work, stride}, batch, stream);  // spread, it outgrows shared memory
  });
}

}  // namespace cluie
