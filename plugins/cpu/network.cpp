#include "network.h"

namespace cluie {

Network::Network(const Layout& layout, const Levels* levels, Parameters from, int threads)
    : width_(layout.width),
      fenced_(layout.fenced),
      levels_(levels ? std::optional(*levels) : std::nullopt),
      stem_(from, levels || fenced_ ? 6 : 3, width_),
      head_(from, width_, 3),
      stem_bias_(from.vector(width_)),
      head_bias_(from.vector(3)),
      work_(threads) {
  for (int depth = 0; depth < Layout::kDepths - 1; ++depth) {
    const int channels = width_ << depth;
    down_.emplace_back(from, channels, channels / 2);
    up_.emplace_back(from, 2 * channels, 4 * channels);
    skip_.push_back(from.matrix(channels, channels));
  }
  for (int stage = 0; stage < Layout::kStages; ++stage) {
    const int depth = std::min(stage, Layout::kStages - 1 - stage);
    for (int block = 0; block < layout.blocks[stage]; ++block) {
      stages_[stage].emplace_back(from, width_ << depth, layout.windows[depth], layout.clusters);
    }
  }
  require(from.exhausted(), "expected fewer parameters for this layout");
}

template <class Emit>
void Network::convolve(const Convolution& convolution, const float* x, Shape shape, Emit emit) {
  Stopwatch watch = work_.profile.watch();
  convolution.run(x, shape, work_.pool, work_.scratch, emit);
  watch.lap(kConvolutions, work_.pool.threads());
}

void Network::run(const uint8_t* rgb, int height, int width, float* out, double* seconds, OrderLog orders) {
  work_.order_log = orders;
  padded_height_ = ceil_div(height, 8) * 8;
  padded_width_ = ceil_div(width, 8) * 8;
  for (int depth = 0; depth < Layout::kDepths; ++depth) {
    features_[depth].reserve(shape(depth).size() + kRowMultiple * shape(depth).channels);
    work_.reserve(shape(depth));
  }
  work_.profile.begin(work_.pool.threads(), seconds);
  const ToneTable tones = fenced_ ? fenced_tone_table(rgb, height, width)
                                  : tone_table(rgb, size_t(height) * width, levels_ ? &*levels_ : nullptr);

  begin(rgb, height, width, tones);
  for (int depth = 0; depth < 3; ++depth) {
    run_stage(depth, depth);
    descend(depth);
  }
  run_stage(3, 3);
  for (int depth = 2; depth >= 0; --depth) {
    ascend(depth);
    run_stage(6 - depth, depth);
  }
  convolve(head_, features_[0].data(), shape(0), [&](int y, int x, int channel, auto sums) {
    if (channel > 0 || y >= height || x >= width) return;
    const size_t at = (size_t(y) * width + x) * 3;
    Vec base{};
    for (int c = 0; c < 3; ++c) base[c] = tones[c][rgb[at + c]] + head_bias_[c] + sums[c];
    const Vec result = min(splat(1.f), max(Vec{}, base));  // NaN passes, for the caller to find
    for (int c = 0; c < 3; ++c) out[at + c] = result[c];
  });
  for (int part = 0; seconds && part < kParts; ++part) seconds[part] = work_.profile.total(part);
}

void Network::begin(const uint8_t* rgb, int height, int width, const ToneTable& tones) {
  const Shape input{padded_height_, padded_width_, kChannelMultiple};
  float* pixels = work_.local.data();  // free until the first block
  work_.pool.run(input.height, [&](int y, int) {
    const uint8_t* row = rgb + size_t(std::min(y, height - 1)) * width * 3;
    for (int x = 0; x < input.width; ++x) {
      const uint8_t* from = row + std::min(x, width - 1) * 3;
      float* to = pixels + (size_t(y) * input.width + x) * input.channels;
      for (int c = 0; c < 3; ++c) to[c] = from[c] * (1.f / 255), to[3 + c] = tones[c][from[c]];
      to[6] = to[7] = 0;
    }
  });
  const Shape output = shape(0);
  float* features = features_[0].data();
  convolve(stem_, pixels, input, [=, bias = stem_bias_.data()](int y, int x, int c, auto sums) {
    store(features + (size_t(y) * output.width + x) * output.channels + c, sums + load<decltype(sums)>(bias + c));
  });
}

void Network::run_stage(int stage, int depth) {
  const std::vector<Block>& blocks = stages_[stage];
  float* x = features_[depth].data();
  if (!blocks.empty()) blocks[0].enter(x, shape(depth), work_);
  for (size_t i = 0; i < blocks.size(); ++i) {
    blocks[i].run(x, shape(depth), i + 1 < blocks.size() ? &blocks[i + 1] : nullptr, work_);
  }
}

// The convolution, stored straight into its unshuffled places.
void Network::descend(int depth) {
  const Shape below = shape(depth + 1);
  float* out = features_[depth + 1].data();
  convolve(down_[depth], features_[depth].data(), shape(depth), [=](int y, int x, int c, auto sums) {
    float* to = out + (size_t(y / 2) * below.width + x / 2) * below.channels + y % 2 * 2 + x % 2;
    for (int i = 0; i < int(sizeof sums / sizeof(float)); ++i) {
      if (4 * (c + i) < below.channels) to[4 * (c + i)] = sums[i];
    }
  });
}

// The 1x1 after the concatenation is split in two: the skip's half runs in place, and the other half is
// already folded into the convolution, whose outputs are stored as (dy, dx, channel).
void Network::ascend(int depth) {
  const Shape above = shape(depth);
  const int channels = above.channels;
  float* out = features_[depth].data();
  Stopwatch watch = work_.profile.watch();
  work_.pool.run(ceil_div(above.tokens(), kChunk), [&](int tile, int thread) {
    const int count = std::min(kChunk, above.tokens() - tile * kChunk);
    float *rows = out + size_t(tile) * kChunk * channels, *product = work_.scratch[thread].data();
    multiply({rows, count}, skip_[depth], StoreTo{product, channels});
    std::copy_n(product, count * channels, rows);
  });
  watch.lap(kProducts, work_.pool.threads());
  convolve(up_[depth], features_[depth + 1].data(), shape(depth + 1), [=](int y, int x, int c, auto sums) {
    const int lower = c >= 2 * channels;
    float* to = out + (size_t(2 * y + lower) * above.width + 2 * x) * channels + c - lower * 2 * channels;
    store(to, load<decltype(sums)>(to) + sums);
  });
}

}  // namespace cluie
