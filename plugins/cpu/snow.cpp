// Finds specks of marine snow in a small grey copy, and takes them out of the full frame.
//
// A speck is a peak that a ring encloses, and that the last frame didn't show where the scene's motion would put it.
// A rope, a net or a branch crosses every ring around it, and nothing is ever made darker than its ring's brightest
// point, less a little. So whatever is longer than the widest ring stays, however it moves and whatever the flow says.
#include <algorithm>
#include <cmath>
#include <vector>

#include "api.h"
#include "pool.h"
#include "simd.h"

namespace cluie {
namespace {

constexpr int kRadii[] = {3, 5, 7};
constexpr int kWidest = 7;
constexpr int kBand = 2 * kWidest + 2;  // rows of a task; no speck reaches across one
constexpr int kLeast = 4;  // levels by which a speck stands above its ring
constexpr int kGrain = 2;  // levels of a ring's brightest point that count as noise

struct View {
  const uint8_t *ground, *relief;  // the image without its peaks, and how far the smoothed image is above that
};

template <class Visit>
CLUIE_INLINE void walk_ring(int radius, int width, Visit visit) {
  for (int i = -radius; i < radius; ++i) {
    visit(-radius * width + i), visit(i * width + radius), visit(radius * width - i), visit(-i * width - radius);
  }
}

CLUIE_INLINE bool is_peak(const uint8_t* at, int width) {
  const auto row = [](const uint8_t* p) { return std::max({p[-1], p[0], p[1]}); };
  return *at >= std::max({row(at - width), row(at), row(at + width)});
}

// Whether the last frame had much the same peak at `was`.
bool stood_there(const uint8_t* was, int width, int height_above, int floor) {
  if (5 * (*was - floor) >= 4 * height_above) return true;
  for (int dy = -1; dy <= 1; ++dy) {
    for (const uint8_t* p = was + dy * width - 1; p <= was + dy * width + 1; ++p) {
      if (2 * (*p - floor) >= height_above && is_peak(p, width)) return true;
    }
  }
  return false;
}

// Lowers `ceilings` over the speck at (x, y), if there is one.
void examine(View now, View past, int height, int width, int x, int y, const float* motion, uint8_t* ceilings) {
  const int at = y * width + x, peak = now.relief[at];
  int radius = 0, brightest = 255, mean = 0;
  for (const int each : kRadii) {
    if (std::min({x, y, width - 1 - x, height - 1 - y}) < each) break;
    int most = 0, sum = 0;
    walk_ring(each, width, [&](int i) { most = std::max<int>(most, now.relief[at + i]), sum += now.relief[at + i]; });
    if (most < brightest) radius = each, brightest = most, mean = (sum + 4 * each) / (8 * each);
  }
  if (peak - brightest < kLeast) return;
  const int from_x = x + std::lround(motion[0]), from_y = y + std::lround(motion[1]), was = from_y * width + from_x;
  if (std::min({from_x, from_y, width - 1 - from_x, height - 1 - from_y}) < radius) return;
  // What keeps its place in the frame, such as burnt-in text, is no snow either.
  if (stood_there(past.relief + was, width, peak - mean, mean) || stood_there(past.relief + at, width, peak - mean, mean)) return;
  int mismatch = 0;
  walk_ring(radius, width, [&](int i) { mismatch += std::abs(now.ground[at + i] - past.ground[was + i]); });
  if (mismatch > 2 * radius * (peak - brightest + 4)) return;  // the motion can't be trusted here
  const int level = std::max(mean, brightest - kGrain);
  for (int dy = 1 - radius; dy < radius; ++dy) {
    for (int i = at + dy * width + 1 - radius; i < at + dy * width + radius; ++i) {
      if (now.relief[i] > brightest) ceilings[i] = std::min<int>(ceilings[i], now.ground[i] + level);
    }
  }
}

template <class Sample, int kChannels>
void lower(Sample* frame, int frame_width, int factor, int extra_bits, int x, int y, int ceiling, int share) {
  for (ptrdiff_t row = y * factor; row < (y + 1) * factor; ++row) {
    Sample* pixel = frame + (row * frame_width + x * factor) * kChannels;
    for (int i = 0; i < factor; ++i, pixel += kChannels) {
      const int light = (pixel[0] + 2 * pixel[kChannels / 2] + pixel[kChannels - 1] + 2) / 4;
      const int excess = std::max(light - (ceiling << extra_bits), 0) * share / 256;
      for (int c = 0; c < kChannels; ++c) pixel[c] = std::max(pixel[c] - excess, 0);
    }
  }
}

template <class Sample, int kChannels, int kFactor>
void grey_rows(const void* samples, ptrdiff_t stride, int any_factor, int extra_bits, int height, int any_width, int threads,
               uint8_t* grey) {
  const int pitch = any_width * any_factor * kChannels;
  std::vector<std::conditional_t<sizeof(Sample) == 1, uint16_t, uint32_t>> column_sums(size_t(threads) * pitch);
  FramePool(threads)->run(height, [&](ptrdiff_t y, int thread) {
    const int factor = kFactor ? kFactor : any_factor, width = any_width, count = pitch;
    const float scale = 1.f / (4 * factor * factor << extra_bits);
    const auto* frame = static_cast<const Sample*>(samples);
    auto* __restrict sums = column_sums.data() + size_t(thread) * pitch;
    std::copy_n(frame + y * factor * stride, count, sums);
    for (int r = 1; r < factor; ++r) {
      const Sample* __restrict row = frame + (y * factor + r) * stride;
      for (int i = 0; i < count; ++i) sums[i] += row[i];
    }
    uint8_t* __restrict out = grey + y * width;
    for (int x = 0; x < width; ++x) {
      int sum = 0;
      for (int i = 0; i < factor; ++i) {
        const auto* pixel = sums + (x * factor + i) * kChannels;
        sum += pixel[0] + 2 * pixel[kChannels / 2] + pixel[kChannels - 1];
      }
      out[x] = std::min(int(sum * scale + 0.5f), 255);
    }
  });
}

// Most peaks are noise, and eight points of each ring are enough to show that none encloses them.
void drop_unenclosed(const uint8_t* relief, int width, uint8_t* peaks) {
  typedef uint8_t Bytes __attribute__((vector_size(sizeof(Vec))));
  const auto most = [](Bytes a, Bytes b) { return a > b ? a : b; };
  for (int x = kWidest; x + int(sizeof(Bytes)) <= width - kWidest; x += sizeof(Bytes)) {
    const auto at = [&](int offset) { return load<Bytes>(relief + x + offset); };
    const Bytes limit = at(0) - kLeast;
    Bytes enclosed{};
    for (const int radius : kRadii) {
      Bytes brightest = most(at(-radius), at(radius));
      for (const int row : {-radius * width, radius * width}) {
        brightest = most(most(brightest, at(row)), most(at(row - radius), at(row + radius)));
      }
      enclosed |= (Bytes)(brightest <= limit);
    }
    const Bytes kept = load<Bytes>(peaks + x) & enclosed;
    std::memcpy(peaks + x, &kept, sizeof kept);
  }
}

void examine_row(View now, View past, int height, int width, int y, const float* flow, int flow_width,
                 uint8_t* __restrict peaks, uint8_t* ceilings) {
  const uint8_t* __restrict r = now.relief + y * width;
  for (int x = kRadii[0]; x < width - kRadii[0]; ++x) {
    const auto three = [&](int i) { return std::max(std::max(r[i - 1], r[i]), r[i + 1]); };
    peaks[x] = (r[x] > kLeast) & (r[x] >= std::max(std::max(three(x - width), three(x)), three(x + width)));
  }
  if (y >= kWidest && y < height - kWidest) drop_unenclosed(r, width, peaks);
  for (int first = 0; first < width; first += 8) {
    for (uint64_t eight = load<uint64_t>(peaks + first); eight; eight &= eight - 1) {
      const int x = first + __builtin_ctzll(eight) / 8;
      examine(now, past, height, width, x, y, flow + 2 * (x * flow_width / width), ceilings);
    }
  }
}

template <class Sample, int kChannels>
auto grey_for(int factor) {
  return factor == 2 ? grey_rows<Sample, kChannels, 2> : factor == 3 ? grey_rows<Sample, kChannels, 3> : grey_rows<Sample, kChannels, 0>;
}

}  // namespace
}  // namespace cluie

// `grey` is (height, width), and each of its pixels is the mean light of `factor` x `factor` of the frame's.
// The frame has one or three channels of bytes, or one of 16 bits; its rows start `stride` samples apart.
CLUIE_API int cluie_grey(const void* frame, int stride, int channels, int extra_bits, int factor, int height, int width,
                         int threads, uint8_t* grey) {
  using namespace cluie;
  return guarded([&] {
    require(height > 0 && width > 0 && factor > 0 && factor < 256 && threads > 0, "expected sizes above 0");
    const auto bytes = channels == 3 ? grey_for<uint8_t, 3>(factor) : grey_for<uint8_t, 1>(factor);
    (extra_bits ? grey_rows<uint16_t, 1, 0> : bytes)(frame, stride, factor, extra_bits, height, width, threads, grey);
  });
}

// The grounds and the reliefs, of the present frame and of the last, are each (height, width).
// `flow` is (flow_height, flow_width, 2): how far each place was from where it is, in pixels of the views.
// `ceilings` gets the most light that each pixel may keep: 255, except on a speck.
CLUIE_API int cluie_find_snow(const uint8_t* ground, const uint8_t* relief, const uint8_t* past_ground,
                              const uint8_t* past_relief, int height, int width, const float* flow, int flow_height,
                              int flow_width, int threads, uint8_t* ceilings) {
  using namespace cluie;
  return guarded([&] {
    require(height > 2 * kWidest && width > 2 * kWidest && flow_height > 0 && flow_width > 0 && threads > 0, "expected room for a ring");
    const View now{ground, relief}, past{past_ground, past_relief};
    std::fill_n(ceilings, height * width, 255);
    std::vector<uint8_t> peaks(size_t(threads) * (width + 8));
    const FramePool pool(threads);
    for (const int odd : {0, 1}) {  // neighbouring bands lower the same ceilings, so they take turns
      pool->run(ceil_div(height, 2 * kBand), [&](int pair, int thread) {
        const int top = (2 * pair + odd) * kBand;
        for (int y = std::max(top, kRadii[0]); y < std::min(top + kBand, height - kRadii[0]); ++y) {
          const float* motions = flow + 2 * (y * flow_height / height * flow_width);
          examine_row(now, past, height, width, y, motions, flow_width, &peaks[size_t(thread) * (width + 8)], ceilings);
        }
      });
    }
  });
}

// Takes `share` 256ths of the light above `ceilings` out of a dense frame, the same from each channel.
CLUIE_API int cluie_remove_snow(void* frame, int frame_width, int channels, int extra_bits, int factor,
                                const uint8_t* ceilings, int height, int width, int share, int threads) {
  using namespace cluie;
  return guarded([&] {
    const auto rows = [&](auto lowering, auto* samples) {
      FramePool(threads)->run(height, [&](int y, int) {
        const uint8_t* row = ceilings + y * width;
        for (int x = 0; x < width; ++x) {
          while (x + 8 < width && !~load<uint64_t>(row + x)) x += 8;
          if (row[x] < 255) lowering(samples, frame_width, factor, extra_bits, x, y, row[x], share);
        }
      });
    };
    if (extra_bits) rows(lower<uint16_t, 1>, static_cast<uint16_t*>(frame));
    else rows(channels == 3 ? lower<uint8_t, 3> : lower<uint8_t, 1>, static_cast<uint8_t*>(frame));
  });
}
