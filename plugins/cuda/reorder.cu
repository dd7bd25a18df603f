// Steps 3 and 4 of the reorder contract. The tokens are sorted by counting what precedes each: whole clusters,
// components with an earlier centroid, its component's earlier rows, and its component's tokens to its left.
// That takes four phases, and moves far less memory than a radix sort of the same keys.
#include "components.cuh"

namespace cluie {
namespace {

constexpr float kAlpha = 0.5f;

using Pairs = float[kMaxClusters + 1][kMaxClusters];

// By one block: the products of the clusters' prototypes, which follow from the final round's sums. Only p <= q.
__device__ void multiply_prototypes(const Trajectory& work, Pairs& products) {
  constexpr int kTile = 32;
  __shared__ float means[kMaxClusters][kTile + 1];
  const int clusters = work.clusters;
  for (int first = 0; first < work.channels; first += kTile) {
    const int count = lesser(kTile, work.channels - first), c = threadIdx.x % kTile;
    for (int k = threadIdx.x / kTile; k < clusters && c < count; k += kTokenThreads / kTile) {
      const Total sum = work.sums[size_t(kFinalRound * clusters + k) * work.channels + first + c], members = work.spreads[k].count;
      means[k][c] = members ? static_cast<long long>(sum) / (kFixedPoint * members) : 0.f;
    }
    __syncthreads();
    for (int pair = threadIdx.x; pair < clusters * clusters; pair += kTokenThreads) {
      const int p = pair / clusters, q = pair % clusters;
      if (p > q) continue;
      float product = first ? products[p][q] : 0.f;
      for (int i = 0; i < count; ++i) product += means[p][i] * means[q][i];
      products[p][q] = product;
    }
    __syncthreads();
  }
}

// Eq. 5, for p < q.
__device__ float relation(const Trajectory& work, const Pairs& products, int p, int q) {
  const float dot = products[p][q], p_squares = products[p][p], q_squares = products[q][q];
  const Moments a = work.spreads[p], b = work.spreads[q];
  const float dx = (float(a.sum_x) / a.count - float(b.sum_x) / b.count) / fmaxf(work.width - 1, 1);
  const float dy = (float(a.sum_y) / a.count - float(b.sum_y) / b.count) / fmaxf(work.height - 1, 1);
  return kAlpha * dot / fmaxf(sqrtf(p_squares) * sqrtf(q_squares), 1e-12f) + (1 - kAlpha) * expf(-hypotf(dx, dy));
}

// Eq. 6, by one block. Clusters with no token get no place.
__device__ void rank_clusters(const Trajectory& work) {
  __shared__ Pairs products, relations;  // the last row of the relations is each cluster's total
  const int clusters = work.clusters;
  multiply_prototypes(work, products);
  for (int pair = threadIdx.x; pair < clusters * clusters; pair += kTokenThreads) {
    const int p = pair / clusters, q = pair % clusters;
    if (p > q) continue;
    const bool related = p < q && work.spreads[p].count && work.spreads[q].count;
    relations[p][q] = relations[q][p] = related ? relation(work, products, p, q) : 0.f;
  }
  __syncthreads();
  if (threadIdx.x > 0) return;
  unsigned unvisited = 0;
  for (int p = 0; p < clusters; ++p) {
    relations[kMaxClusters][p] = 0;
    for (int q = 0; q < clusters; ++q) relations[kMaxClusters][p] += relations[p][q];
    unvisited |= unsigned(work.spreads[p].count > 0) << p;
    work.ranks[p] = kMaxClusters;
  }
  for (int place = 0, current = kMaxClusters; unvisited; ++place) {
    int best = -1;
    for (int p = 0; p < clusters; ++p) {
      if (unvisited >> p & 1 && (best < 0 || relations[current][p] > relations[current][best])) best = p;
    }
    work.ranks[current = best] = place;
    unvisited &= ~(1u << best);
  }
}

__device__ int centroid_row(const Moments& moments) { return moments.sum_y / moments.count; }

// This phase has one block more than the tokens need, which ranks the clusters meanwhile.
__device__ void fill_buckets(const Trajectory& work, Block block) {
  if (block.index == work.blocks()) return rank_clusters(work);
  const int root = block.token();
  if (root >= work.tokens() || work.roots[root] != root) return;
  const Moments moments = work.moments[root];
  Bucket& bucket = work.buckets[size_t(work.labels[root]) * work.height + centroid_row(moments)];
  work.columns[root] = moments.sum_x / moments.count;
  work.earlier[root] = atomicExch(&bucket.last, root + 1);
  atomicAdd(&bucket.tokens, int(moments.count));
}

__device__ void place_components(const Trajectory& work, Block block) {
  const int root = block.token();
  if (root >= work.tokens() || work.roots[root] != root) return;
  const int label = work.labels[root], row = centroid_row(work.moments[root]), column = work.columns[root];
  const Bucket* buckets = work.buckets + size_t(label) * work.height;
  int start = 0;
  for (int k = 0; k < work.clusters; ++k) start += work.ranks[k] < work.ranks[label] ? work.spreads[k].count : 0;
  for (int y = 0; y < row; ++y) start += buckets[y].tokens;
  for (int other = buckets[row].last - 1; other >= 0; other = work.earlier[other] - 1) {
    const bool precedes = work.columns[other] < column || (work.columns[other] == column && other < root);
    start += precedes ? work.moments[other].count : 0;
  }
  work.starts[root] = start;
}

// A component has no more rows than tokens, so its counts fit in its own stretch of the order.
__device__ void count_rows(const Trajectory& work, Block block) {
  const int token = block.token();
  if (token >= work.tokens() || work.run_lengths[token] == 0) return;
  const int root = work.roots[token];
  atomicAdd(&work.row_counts[work.starts[root] + token / work.width - root / work.width], int(work.run_lengths[token]));
}

// A run's first token counts, and the others follow it.
__device__ void place_tokens(const Trajectory& work, Block block, int32_t* order, int32_t* labels, int32_t* places) {
  __shared__ int positions[kTokenThreads];
  const int token = block.token();
  if (token < work.tokens() && work.run_lengths[token]) {
    const int root = work.roots[token], start = work.starts[root], row = token / work.width;
    int position = start;
    for (int y = 0; y < row - root / work.width; ++y) position += work.row_counts[start + y];
    for (int left = row * work.width > root ? row * work.width : root; left < token; ++left) position += work.roots[left] == root;
    for (int i = 0; i < work.run_lengths[token]; ++i) positions[threadIdx.x + i] = position + i;
  }
  __syncthreads();
  if (token >= work.tokens()) return;
  const size_t image = size_t(block.image) * work.tokens();
  order[image + positions[threadIdx.x]] = token;
  if (labels) labels[image + token] = work.labels[token];
  if (places) places[image + token] = work.ranks[work.labels[token]];
}

struct Placing {
  enum Phase { kCut, kJoin, kMeasure, kFill, kPlaceComponents, kCountRows, kPlaceTokens };
  static constexpr int kCount = kPlaceTokens + 1;
  Trajectory batch;
  int32_t *order, *labels, *places;

  __host__ __device__ int blocks(int phase) const { return batch.blocks() + (phase == kFill); }

  __device__ void run(int phase, Block block) const {
    const Trajectory work = batch.image(block);
    switch (phase) {
      case kCut: return cut_runs(work, block);
      case kJoin: return join_runs(work, block);
      case kMeasure: return measure_components(work, block);
      case kFill: return fill_buckets(work, block);
      case kPlaceComponents: return place_components(work, block);
      case kCountRows: return count_rows(work, block);
      default: return place_tokens(work, block, order, labels, places);
    }
  }
};

struct Layout {
  Trajectory work{};
  Arena arena;

  Layout(void* memory, int batch, int height, int width, int channels, int clusters) : arena(memory), batch_(batch) {
    work.height = height, work.width = width, work.channels = channels, work.clusters = clusters;
    work.each_array(*this);
  }

  template <class T>
  __host__ __device__ void operator()(T*& array, size_t length) {
    array = arena.take<T>(batch_ * length);
  }

 private:
  size_t batch_;
};

}  // namespace
}  // namespace cluie

using namespace cluie;

size_t cluie_cuda_reorder_workspace(int batch, int height, int width, int channels, int clusters) {
  return Layout(nullptr, batch, height, width, channels, clusters).arena.used();
}

int cluie_cuda_reorder(const void* x, int batch, int height, int width, int channels, int clusters, int half,
                       int32_t* order, int32_t* labels, int32_t* places, void* workspace, cudaStream_t stream) {
  if (!fits(batch, height, width, channels) || clusters < 1 || clusters > kMaxClusters) return cudaErrorInvalidValue;
  const Layout layout(workspace, batch, height, width, channels, clusters);
  const Trajectory& work = layout.work;
  if (const int error = label_tokens(x, half, work, batch, stream)) return error;
  launch_phases(Placing{work, order, labels, places}, batch, stream);
  return cudaGetLastError();
}
