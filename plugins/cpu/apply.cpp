// Applies a grid of affine colour maps to a full frame, interpolated between cell centres, in one pass.
#include <algorithm>
#include <cmath>
#include <vector>

#include "api.h"
#include "pixels.h"

namespace cluie {
namespace {

constexpr int kTerms = 12;

// The columns between two cell centres, where every term of the map is linear in x.
struct Stretch {
  int first, end;
  int left, right;  // cells
  float start;      // the first column's place between them, 0 to 1
};

std::vector<Stretch> cut_columns(int width, int cells) {
  std::vector<Stretch> stretches;
  for (int x = 0, previous = -2; x < width; ++x) {
    const double place = (x + 0.5) * cells / width - 0.5;
    const int cell = std::floor(place);
    if (cell != previous) stretches.push_back({x, x, std::max(cell, 0), std::min(cell + 1, cells - 1), float(place - cell)});
    stretches.back().end = x + 1;
    previous = cell;
  }
  return stretches;
}

CLUIE_INLINE void map_pixels(const uint8_t* from, const Vec* starts, const Vec* slopes, Vec place, uint8_t* to) {
  Vec in[3], out[3];
  load_pixels(from, in);
  CLUIE_UNROLL
  for (int c = 0; c < 3; ++c) {
    const auto term = [&](int i) { return starts[4 * c + i] + place * slopes[4 * c + i]; };
    out[c] = term(3) + term(0) * in[0] + term(1) * in[1] + term(2) * in[2];
  }
  store_pixels(to, out);
}

// A stretch's last vector spills into the next stretch, which then overwrites it.
void map_row(const uint8_t* from, int width, const float* maps, const std::vector<Stretch>& stretches, float step,
             uint8_t* to) {
  Vec ramp;
  for (int i = 0; i < kLanes; ++i) ramp[i] = i * step;
  const int last_whole = width - kLanes - ceil_div(kPixelOverrun, 3);
  for (const Stretch stretch : stretches) {
    Vec starts[kTerms], slopes[kTerms];
    const float *left = maps + stretch.left * kTerms, *right = maps + stretch.right * kTerms;
    for (int i = 0; i < kTerms; ++i) starts[i] = splat(left[i]), slopes[i] = splat(right[i]) - starts[i];
    Vec place = ramp + stretch.start;
    int x = stretch.first;
    for (; x < std::min(stretch.end, last_whole + 1); x += kLanes, place += kLanes * step) {
      map_pixels(from + 3 * x, starts, slopes, place, to + 3 * x);
    }
    for (; x < stretch.end; x += kLanes, place += kLanes * step) {
      uint8_t spare[3 * kLanes + kPixelOverrun] = {};
      const int bytes = 3 * std::min(kLanes, width - x);
      std::memcpy(spare, from + 3 * x, bytes);
      map_pixels(spare, starts, slopes, place, spare);
      std::memcpy(to + 3 * x, spare, bytes);
    }
  }
}

}  // namespace
}  // namespace cluie

// `maps` is (cells, cells, 3, 4), on colours in 0..1 in the frame's channel order. The frame's rows start
// `stride` bytes apart; `out` is dense and does not overlap it.
CLUIE_API int cluie_apply(const uint8_t* frame, int height, int width, int stride, const float* maps, int cells,
                          uint8_t* out) {
  using namespace cluie;
  return guarded([&] {
    require(height > 0 && width > 0 && cells > 0, "expected sizes above 0");
    const std::vector<Stretch> stretches = cut_columns(width, cells);
    const int row_terms = cells * kTerms;
    std::vector<float> scaled(maps, maps + cells * row_terms), row(row_terms);
    for (size_t i = 3; i < scaled.size(); i += 4) scaled[i] = scaled[i] * 255 + 0.5f;  // so that truncating rounds
    for (int y = 0; y < height; ++y) {
      const float place = std::clamp((y + 0.5) * cells / height - 0.5, 0.0, cells - 1.0);
      const int cell = int(place);
      const float *above = &scaled[cell * row_terms], *below = &scaled[std::min(cell + 1, cells - 1) * row_terms];
      for (int i = 0; i < row_terms; ++i) row[i] = above[i] + (place - cell) * (below[i] - above[i]);
      map_row(frame + ptrdiff_t(y) * stride, width, row.data(), stretches, float(cells) / width,
              out + size_t(y) * width * 3);
    }
  });
}
