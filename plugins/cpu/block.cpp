#include "block.h"

#include "rows.h"

namespace cluie {
namespace {

constexpr int kTile = kChunk;   // tokens
constexpr int kScratchRows = 7;  // tiles of C channels that mix() keeps at once

CLUIE_INLINE void copy_row(const float* from, int channels, float* to) {
  each_vector(channels, [=](ptrdiff_t c, auto lanes) { store(to + c, load<decltype(lanes)>(from + c)); });
}

}  // namespace

void Workspace::reserve(Shape shape) {
  const size_t tokens = size_t(ceil_div(shape.tokens(), kTile)) * kTile, size = tokens * shape.channels;
  for (Buffer<float>* buffer : {&normed, &local, &receptance}) buffer->reserve(size);
  keys_values.reserve(2 * size);
  minima.reserve(tokens);
  order.reserve(tokens);
  for (Buffer<float>& buffer : scratch) buffer.reserve(kScratchRows * kTile * shape.channels);
}

void LayerNorm::apply(const float* x, int count, float* out) const {
  const int channels = weight.size();
  const float *gains = weight.data(), *offsets = bias.data(), share = 1.f / channels;
  for (int first = 0; first < count; first += kLanes) {
    const RowGroup group(x + size_t(first) * channels, count - first, channels);
    float means[kLanes], scales[kLanes];
    store(means, group.sums() * share);
    const Vec variances = group.reduce<add>([&](int i, Vec v) { return (v - means[i]) * (v - means[i]); }) * share;
    store(scales, 1.f / sqrt(variances + 1e-5f));
    for (int i = 0; i < std::min(kLanes, count - first); ++i) {
      const float mean = means[i], scale = scales[i];
      const size_t row = size_t(first + i) * channels;
      each_vector(channels, [=](ptrdiff_t c, auto lanes) {
        using V = decltype(lanes);
        store(out + row + c, (load<V>(x + row + c) - mean) * scale * load<V>(gains + c) + load<V>(offsets + c));
      });
    }
  }
}

Block::Block(Parameters& from, int channels, int window, int clusters)
    : channels_(channels), window_(window), clusters_(clusters),
      spatial_norm_(from, channels),
      taps_(from.vector(window * window * channels)),
      scale_(*from.take(1)),
      mixes_(from.vector(3 * channels)),
      reach_(from.vector(channels)),
      key_(from.matrix(channels, channels)),
      value_(from.matrix(channels, channels)),
      receptance_(from.matrix(channels, channels)),
      output_(from.matrix(channels, channels)),
      channel_norm_(from, channels),
      expand_(from.matrix(channels, 4 * channels)),
      contract_(from.matrix(4 * channels, channels)),
      channel_receptance_(from.matrix(channels, channels)) {}

void Block::enter(const float* x, Shape shape, Workspace& work) const {
  work.reserve(shape);
  Stopwatch watch = work.profile.watch();
  work.pool.run(ceil_div(shape.tokens(), kTile), [&](int tile, int) {
    const size_t first = size_t(tile) * kTile;
    const int count = std::min<int>(kTile, shape.tokens() - first);
    float* normed = work.normed.data() + first * channels_;
    spatial_norm_.apply(x + first * channels_, count, normed);
    channel_minima(normed, count, channels_, work.minima.data() + first);
  });
  watch.lap(kNorms, work.pool.threads());
}

void Block::run(float* x, Shape shape, const Block* next, Workspace& work) const {
  const int tiles = ceil_div(shape.tokens(), kTile), threads = work.pool.threads();
  Stopwatch watch = work.profile.watch();
  work.dark.compute(work.minima.data(), shape.height, shape.width);
  watch.lap(kDmlp, threads);
  work.pool.run(tiles, [&](int tile, int thread) { project(tile, thread, shape, work); });

  watch = work.profile.watch();
  work.reorder.cluster(work.local.data(), shape, clusters_, work.pool);
  work.reorder.trace(work.order.data());
  watch.lap(kReorder, threads);

  std::vector<float> decay = reach_;
  for (float& w : decay) w /= shape.tokens();
  const float* keys = work.keys_values.data();
  work.scan.prepare({keys, keys + channels_, 2 * size_t(channels_), decay.data(), work.order.data(), shape.tokens(),
                     channels_},
                    work.pool);
  watch.lap(kScan, threads);
  work.pool.run(tiles, [&](int chunk, int thread) { mix(chunk, thread, x, next, work); });
}

// DMLP, Eq. 17 and Eq. 18, on a tile in raster order.
void Block::project(int tile, int thread, Shape shape, Workspace& work) const {
  Stopwatch watch = work.profile.watch(thread);
  const int channels = channels_, first = tile * kTile, count = std::min(kTile, shape.tokens() - first);
  const size_t at = size_t(first) * channels, plane = kTile * channels;
  const float* normed = work.normed.data() + at;
  float* local = work.local.data() + at;
  float* mixed = work.scratch[thread].data();
  dmlp_span(work.normed.data(), shape, {taps_.data(), window_, scale_}, work.dark, first, count, local);
  each_vector(channels, [&](int c, auto lanes) CLUIE_INLINE_LAMBDA {
    using V = decltype(lanes);
    const V mixes[3] = {load<V>(&mixes_[c]), load<V>(&mixes_[channels + c]), load<V>(&mixes_[2 * channels + c])};
    for (int i = c; i < count * channels; i += channels) {
      const V near = load<V>(local + i), difference = load<V>(normed + i) - near;
      CLUIE_UNROLL
      for (int branch = 0; branch < 3; ++branch) store(mixed + branch * plane + i, near + difference * mixes[branch]);
    }
  });
  watch.lap(kDmlp);
  float* keys = work.keys_values.data() + 2 * at;
  multiply(mixed, count, key_, StoreTo{keys, 2 * channels});
  multiply(mixed + plane, count, value_, StoreTo{keys + channels, 2 * channels});
  multiply(mixed + 2 * plane, count, receptance_, StoreTo{work.receptance.data() + at, channels});
  watch.lap(kProducts);
}

// From the scan to the end of the channel mix. All of it is per token, so it runs in the trajectory's order
// and the scan's result never leaves the cache.
void Block::mix(int chunk, int thread, float* x, const Block* next, Workspace& work) const {
  Stopwatch watch = work.profile.watch(thread);
  const ptrdiff_t channels = channels_, plane = kTile * channels;
  const int count = work.scan.length(chunk);
  const int32_t* tokens = work.scan.tokens(chunk);
  const float* receptance = work.receptance.data();
  float* const stream = work.scratch[thread].data();
  float *const input = stream + plane, *const logits = input + plane, *const hidden = logits + plane;

  work.scan.walk(chunk, [=](int i, size_t token, int c, auto y, auto) {
    store(input + i * channels + c, y);
    __builtin_prefetch(receptance + token * channels + c);
    __builtin_prefetch(x + token * channels + c);
  });
  for (int i = 0; i < count; ++i) {
    copy_row(receptance + tokens[i] * channels, channels, logits + i * channels);
    copy_row(x + tokens[i] * channels, channels, stream + i * channels);
  }
  each_vector(count * channels, [=](ptrdiff_t at, auto lanes) {
    using V = decltype(lanes);
    store(input + at, gate(load<V>(input + at), load<V>(logits + at)));
  });
  watch.lap(kScan);
  multiply(input, count, output_, [=](int i, int c, auto sums) {
    store(stream + i * channels + c, load<decltype(sums)>(stream + i * channels + c) + sums);
  });
  watch.lap(kProducts);
  channel_norm_.apply(stream, count, input);
  watch.lap(kNorms);
  multiply(input, count, channel_receptance_, StoreTo{logits, channels});
  multiply(input, count, expand_, [=](int i, int c, auto sums) {
    store(hidden + 4 * i * channels + c, max(decltype(sums){}, sums) * sums);
  });
  multiply(hidden, count, contract_, StoreTo{input, channels});
  watch.lap(kProducts);

  each_vector(count * channels, [=](ptrdiff_t at, auto lanes) {
    using V = decltype(lanes);
    store(stream + at, load<V>(stream + at) + gate(load<V>(input + at), load<V>(logits + at)));
  });
  for (int i = 0; i < count; ++i) copy_row(stream + i * channels, channels, x + tokens[i] * channels);
  if (next) {
    float minima[kTile], *normed = work.normed.data();
    next->spatial_norm_.apply(stream, count, input);
    channel_minima(input, count, channels, minima);
    for (int i = 0; i < count; ++i) {
      work.minima.data()[tokens[i]] = minima[i];
      copy_row(input + i * channels, channels, normed + tokens[i] * channels);
    }
  }
  watch.lap(kNorms);
}

}  // namespace cluie
