#include "block.h"

#include "rows.h"

namespace cluie {
namespace {

constexpr int kTile = kChunk;   // tokens
constexpr int kScratchRows = 8;  // tiles of C channels that mix() keeps at once, and room for the gaps between them
constexpr int kGap = 80;         // floats, so that one place in two tiles never looks alike to the processor's loads

CLUIE_INLINE void copy_row(const float* from, int channels, float* to) {
  each_vector(channels, [=](ptrdiff_t c, auto lanes) { store(to + c, load<decltype(lanes)>(from + c)); });
}

// Each row twice over, so that two tokens fill whole vectors.
std::vector<float> doubled(const float* rows, int count, int channels) {
  std::vector<float> twice;
  for (int i = 0; i < 2 * count; ++i) twice.insert(twice.end(), rows + i / 2 * channels, rows + (i / 2 + 1) * channels);
  return twice;
}

}  // namespace

void Workspace::reserve(Shape shape) {
  const size_t tokens = size_t(ceil_div(shape.tokens(), kTile)) * kTile, size = tokens * shape.channels;
  for (Buffer<float>* buffer : {&normed, &local}) buffer->reserve(size);
  projected.reserve(3 * size);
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
    const Vec variances = group.total([&](int i, auto v) { return (v - means[i]) * (v - means[i]); }) * share;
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
      mixes_(doubled(from.take(3 * channels), 3, channels)),
      reach_(from.vector(channels)),
      projections_{from.matrix(channels, channels), from.matrix(channels, channels), from.matrix(channels, channels)},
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
  find_order(shape, work);
  watch.lap(kReorder, threads);

  std::vector<float> decay = reach_;
  for (float& w : decay) w /= shape.tokens();
  const float* keys = work.projected.data();
  work.scan.prepare({keys, keys + channels_, 3 * size_t(channels_), decay.data(), work.order.data(), shape.tokens(),
                     channels_},
                    work.pool);
  watch.lap(kScan, threads);
  work.pool.run(tiles, [&](int chunk, int thread) { mix(chunk, thread, x, next, work); });
}

void Block::find_order(Shape shape, Workspace& work) const {
  OrderLog& log = work.order_log;
  if (log.given) {
    std::copy_n(log.next, shape.tokens(), work.order.data());
  } else {
    work.reorder.cluster(work.local.data(), shape, clusters_, work.pool);
    work.reorder.trace(work.order.data());
    if (log.next) std::copy_n(work.order.data(), shape.tokens(), log.next);
  }
  if (log.next) log.next += shape.tokens();
}

// DMLP, Eq. 17 and Eq. 18, on a tile in raster order.
void Block::project(int tile, int thread, Shape shape, Workspace& work) const {
  Stopwatch watch = work.profile.watch(thread);
  const int channels = channels_, first = tile * kTile, count = std::min(kTile, shape.tokens() - first);
  const size_t at = size_t(first) * channels, plane = kTile * channels + kGap;
  const float* normed = work.normed.data() + at;
  float *local = work.local.data() + at, *projected = work.projected.data() + 3 * at;
  float* mixed = work.scratch[thread].data();
  dmlp_span(work.normed.data(), shape, {taps_.data(), window_, scale_}, work.dark, first, count, local);
  for (int row = 0; row < count * channels; row += 2 * channels) {
    each_vector(2 * channels, [=, shares = mixes_.data()](ptrdiff_t c, auto lanes) CLUIE_INLINE_LAMBDA {
      using V = decltype(lanes);
      const V near = load<V>(local + row + c), difference = load<V>(normed + row + c) - near;
      CLUIE_UNROLL
      for (int branch = 0; branch < 3; ++branch) {
        store(mixed + branch * plane + row + c, near + difference * load<V>(shares + 2 * branch * channels + c));
      }
    });
  }
  watch.lap(kDmlp);
  Lookahead ahead;
  ahead.add(normed + (kTile + window_ / 2 * shape.width) * channels, kTile * channels);
  ahead.add(projected + 3 * kTile * channels, 3 * kTile * channels);
  ahead.add(local + kTile * channels, kTile * channels);
  for (int branch = 0; branch < 3; ++branch) {
    const StoreTo out{projected + branch * channels, 3 * channels};
    multiply({mixed + branch * plane, count, &ahead}, projections_[branch], out);
  }
  watch.lap(kProducts);
}

// From the scan to the end of the channel mix. All of it is per token, so it runs in the trajectory's order
// and the scan's result never leaves the cache.
void Block::mix(int chunk, int thread, float* x, const Block* next, Workspace& work) const {
  Stopwatch watch = work.profile.watch(thread);
  const ptrdiff_t channels = channels_, plane = kTile * channels + kGap;
  const int count = work.scan.length(chunk);
  const int32_t* tokens = work.scan.tokens(chunk);
  const float* projected = work.projected.data();
  float *const stream = work.scratch[thread].data(), *normed = work.normed.data(), *minima = work.minima.data();
  float *const input = stream + plane, *const logits = input + plane, *const hidden = logits + plane;

  work.scan.walk(chunk, [=](int i, size_t token, int c, const auto& state, auto weight) CLUIE_INLINE_LAMBDA {
    using V = decltype(weight);
    const V receptance = load<V>(projected + (3 * token + 2) * channels + c);
    store(input + i * channels + c, state.numerator / (state.denominator * inverse_sigmoid(receptance)));
    store(stream + i * channels + c, load<V>(x + token * channels + c));
  });
  watch.lap(kScan);
  Lookahead ahead;
  if (chunk + 1 < work.scan.chunks()) {
    for (int i = 0; i < work.scan.length(chunk + 1); ++i) {
      ahead.add(projected + 3 * tokens[kTile + i] * channels, 3 * channels);
      ahead.add(x + tokens[kTile + i] * channels, channels);
      if (next) ahead.add(normed + tokens[kTile + i] * channels, channels);
    }
  }
  multiply({input, count, &ahead}, output_, [=](int i, int c, auto sums) CLUIE_INLINE_LAMBDA {
    store(stream + i * channels + c, load<decltype(sums)>(stream + i * channels + c) + sums);
  });
  watch.lap(kProducts);
  channel_norm_.apply(stream, count, input);
  watch.lap(kNorms);
  Inputs shared{input, count, &ahead};
  multiply(shared, channel_receptance_, StoreTo{logits, channels});
  multiply(shared, expand_, [=](int i, int c, auto sums) CLUIE_INLINE_LAMBDA {
    store(hidden + 4 * i * channels + c, max(decltype(sums){}, sums) * sums);
  });
  multiply({hidden, count, &ahead}, contract_, StoreTo{input, channels});
  watch.lap(kProducts);

  each_vector(count * channels, [=](ptrdiff_t at, auto lanes) CLUIE_INLINE_LAMBDA {
    using V = decltype(lanes);
    store(stream + at, load<V>(stream + at) + load<V>(input + at) / inverse_sigmoid(load<V>(logits + at)));
  });
  for (int i = 0; i < count; ++i) copy_row(stream + i * channels, channels, x + tokens[i] * channels);
  if (next) {
    float lowest[kTile];
    next->spatial_norm_.apply(stream, count, input);
    channel_minima(input, count, channels, lowest);
    for (int i = 0; i < count; ++i) {
      minima[tokens[i]] = lowest[i];
      copy_row(input + i * channels, channels, normed + tokens[i] * channels);
    }
  }
  watch.lap(kNorms);
}

}  // namespace cluie
