// 4-connected components by lock-free union-find on runs. Links only ever point to a lower token, so a
// component's root is its first token however the threads interleave.
#pragma once

#include "reorder.cuh"

namespace cluie {
namespace {

__device__ void cut_runs(const Trajectory& work, Block block) {
  __shared__ bool opens[kTokenThreads + 1];
  __shared__ Moments spreads[kMaxClusters];
  const int thread = threadIdx.x, token = block.token();
  const bool held = token < work.tokens();
  opens[thread] = !held || thread == 0 || token % work.width == 0 || work.labels[token] != work.labels[token - 1];
  if (thread == 0) opens[kTokenThreads] = true;
  if (thread < work.clusters) spreads[thread] = {0, 0, 0};
  __syncthreads();
  if (held) {
    int back = 0, length = 0;
    while (!opens[thread - back]) ++back;
    if (back == 0) {
      for (length = 1; !opens[thread + length];) ++length;
      work.moments[token] = {0, 0, 0};
      spreads[work.labels[token]].add(work.run_moments(token, length));
    }
    work.parents[token] = token - back;
    work.run_lengths[token] = length;
    work.row_counts[token] = 0;
  }
  __syncthreads();
  if (thread < work.clusters && spreads[thread].count) work.spreads[thread].add(spreads[thread]);
}

// Volatile, since other blocks are linking too. It halves the path as it goes.
__device__ int find(int* parents, int token) {
  const volatile int* links = parents;
  for (int parent = links[token]; parent != token; token = parent, parent = links[token]) {
    const int grandparent = links[parent];
    if (grandparent != parent) atomicMin(&parents[token], grandparent);
  }
  return token;
}

__device__ void unite(int* parents, int a, int b) {
  for (;;) {
    a = find(parents, a), b = find(parents, b);
    if (a == b) return;
    const int low = lesser(a, b), high = a + b - low;
    if (atomicCAS(&parents[high], high, low) == high) return;  // else it was given a parent meanwhile
  }
}

__device__ void join_runs(const Trajectory& work, Block block) {
  const int token = block.token(), above = token - work.width;
  if (token >= work.tokens()) return;
  const auto same = [&](int other) { return work.labels[other] == work.labels[token]; };
  const bool continues = token % work.width > 0 && same(token - 1);
  if (continues && threadIdx.x == 0) unite(work.parents, token, token - 1);
  // Where the pair to the left already joins the same two stretches, this one adds nothing.
  if (above >= 0 && same(above) && !(continues && same(above - 1))) unite(work.parents, token, above);
}

__device__ void measure_components(const Trajectory& work, Block block) {
  const int token = block.token();
  if (token >= work.tokens()) return;
  int root = token;
  while (work.parents[root] != root) root = work.parents[root];
  work.roots[token] = root;
  if (const int length = work.run_lengths[token]) work.moments[root].add(work.run_moments(token, length));
}

}  // namespace
}  // namespace cluie
