// Applies a grid of affine colour maps to a full frame, interpolated between cell centres, in one pass.
#include <algorithm>
#include <cmath>
#include <vector>

#include "api.h"
#include "pixels.h"

namespace cluie {
namespace {

constexpr int kTerms = 12;
// Interpolating the maps is most of the work. Where cells are at least this tall, two rows share the maps of the
// line between them, which is off by no more than a fortieth of the difference between two cells.
constexpr int kSharingHeight = 20;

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

// Rows that share one set of maps, and how far apart they start.
struct Rows {
  const uint8_t* from;
  uint8_t* to;
  ptrdiff_t from_stride, to_stride;
};

template <int kRows>
CLUIE_INLINE void map_pixels(Rows rows, ptrdiff_t at, const Vec* starts, const Vec* slopes, Vec place) {
  Vec in[kRows][3], out[kRows][3];
  CLUIE_UNROLL
  for (int r = 0; r < kRows; ++r) load_pixels(rows.from + r * rows.from_stride + at, in[r]);
  CLUIE_UNROLL
  for (int c = 0; c < 3; ++c) {
    const auto term = [&](int i) { return starts[4 * c + i] + place * slopes[4 * c + i]; };
    CLUIE_UNROLL
    for (int r = 0; r < kRows; ++r) out[r][c] = term(3) + term(0) * in[r][0] + term(1) * in[r][1] + term(2) * in[r][2];
  }
  CLUIE_UNROLL
  for (int r = 0; r < kRows; ++r) store_pixels(rows.to + r * rows.to_stride + at, out[r]);
}

// A stretch's last vector spills into the next stretch, which then overwrites it.
template <int kRows>
void map_rows(Rows rows, int width, const float* maps, const std::vector<Stretch>& stretches, float step) {
  Vec ramp;
  for (int i = 0; i < kLanes; ++i) ramp[i] = i * step;
  const int last_whole = width - kLanes - ceil_div(kPixelOverrun, 3);
  for (const Stretch stretch : stretches) {
    Vec starts[kTerms], slopes[kTerms];
    const float *left = maps + stretch.left * kTerms, *right = maps + stretch.right * kTerms;
    for (int i = 0; i < kTerms; ++i) starts[i] = splat(left[i]), slopes[i] = splat(right[i]) - starts[i];
    // The processor's own prefetching stops at every page.
    for (ptrdiff_t at = 3 * stretch.first; at < 3 * stretch.end; at += kCacheLine) {
      for (int r = kRows; r < 2 * kRows; ++r) {
        __builtin_prefetch(rows.from + r * rows.from_stride + at);
        __builtin_prefetch(rows.to + r * rows.to_stride + at, 1);
      }
    }
    Vec place = ramp + stretch.start;
    ptrdiff_t x = stretch.first;
    for (; x < std::min(stretch.end, last_whole + 1); x += kLanes, place += kLanes * step) {
      map_pixels<kRows>(rows, 3 * x, starts, slopes, place);
    }
    for (; x < stretch.end; x += kLanes, place += kLanes * step) {
      const int bytes = 3 * std::min<int>(kLanes, width - x);
      for (int r = 0; r < kRows; ++r) {
        uint8_t spare[3 * kLanes + kPixelOverrun] = {};
        std::memcpy(spare, rows.from + r * rows.from_stride + 3 * x, bytes);
        map_pixels<1>({spare, spare, 0, 0}, 0, starts, slopes, place);
        std::memcpy(rows.to + r * rows.to_stride + 3 * x, spare, bytes);
      }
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
    for (int y = 0, count; y < height; y += count) {
      count = height / cells >= kSharingHeight && y + 1 < height ? 2 : 1;
      const float place = std::clamp((y + 0.5 * count) * cells / height - 0.5, 0.0, cells - 1.0);
      const int cell = int(place);
      const float *above = &scaled[cell * row_terms], *below = &scaled[std::min(cell + 1, cells - 1) * row_terms];
      for (int i = 0; i < row_terms; ++i) row[i] = above[i] + (place - cell) * (below[i] - above[i]);
      const Rows rows{frame + ptrdiff_t(y) * stride, out + size_t(y) * width * 3, stride, 3 * width};
      (count == 2 ? map_rows<2> : map_rows<1>)(rows, width, row.data(), stretches, float(cells) / width);
    }
  });
}
