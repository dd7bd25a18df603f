// What the kernels that apply a grid of affine maps share: its interpolation, and the pixels that a mask keeps.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "simd.h"

namespace cluie {

constexpr int kTerms = 12;  // of a 3x4 map

// The columns between two cell centres, where every term of the map is linear in x.
struct Stretch {
  int first, end;
  int left, right;  // cells
  float start;      // the first column's place between them, 0 to 1
};

// (cells, cells, 3, 4) maps, laid over an image `width` samples wide.
class Grid {
 public:
  // The offsets are multiplied by `scale`, and by default get a half added so that truncating rounds.
  Grid(const float* maps, int cells, int width, float scale, float added = 0.5f)
      : cells_(cells), step_(float(cells) / width), maps_(maps, maps + cells * cells * kTerms) {
    for (size_t i = 3; i < maps_.size(); i += 4) maps_[i] = maps_[i] * scale + added;
    const auto first_past = [&](int64_t cell) {  // the first column at or past that cell's centre
      return int(std::clamp<int64_t>(((2 * cell + 1) * width + cells - 1) / (2 * cells), 0, width));
    };
    for (int cell = -1; cell < cells && cells; ++cell) {
      const int first = cell < 0 ? 0 : first_past(cell), end = first_past(cell + 1);
      const float start = (first + 0.5) * cells / width - 0.5 - cell;
      if (first < end) stretches_.push_back({first, end, std::max(cell, 0), std::min(cell + 1, cells - 1), start});
    }
  }

  int row_terms() const { return cells_ * kTerms; }
  float step() const { return step_; }  // in cells, from one column to the next
  const std::vector<Stretch>& stretches() const { return stretches_; }

  // Each cell's map on the line that lies `share` of the way down the image.
  void interpolate(double share, float* __restrict row) const {
    const float place = std::clamp(share * cells_ - 0.5, 0.0, cells_ - 1.0);
    const int cell = int(place), count = row_terms();
    const float *above = &maps_[cell * count], *below = &maps_[std::min(cell + 1, cells_ - 1) * count];
    for (int i = 0; i < count; ++i) row[i] = above[i] + (place - cell) * (below[i] - above[i]);
  }

 private:
  int cells_;
  float step_;
  std::vector<float> maps_;
  std::vector<Stretch> stretches_;
};

// The maps of one stretch, a vector of columns at a time.
template <class V>
struct Sweep {
  static constexpr int kColumns = sizeof(V) / sizeof(float);
  V starts[kTerms], slopes[kTerms], place;
  float step;

  CLUIE_INLINE Sweep(const float* row, Stretch stretch, float step) : step(step) {
    static constexpr float kRamp[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const float *left = row + stretch.left * kTerms, *right = row + stretch.right * kTerms;
    CLUIE_UNROLL
    for (int i = 0; i < kTerms; ++i) starts[i] = splat<V>(left[i]), slopes[i] = splat<V>(right[i]) - starts[i];
    place = load<V>(kRamp) * step + stretch.start;
  }

  CLUIE_INLINE V term(int channel, int i) const { return starts[4 * channel + i] + place * slopes[4 * channel + i]; }
  CLUIE_INLINE void advance() { place += kColumns * step; }
};

// `runs` is null, or begins with an index for each row and one more. Row y's (first, end) columns lie between
// runs[runs[y]] and runs[runs[y + 1]].
inline void keep_runs(const int32_t* runs, int y, int bytes_a_column, const void* from, void* to) {
  if (!runs) return;
  for (int i = runs[y]; i < runs[y + 1]; i += 2) {
    const size_t first = size_t(runs[i]) * bytes_a_column, end = size_t(runs[i + 1]) * bytes_a_column;
    std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, end - first);
  }
}

// The same from pixels of three bytes to their luma, whose weights `luma` has.
inline void keep_runs_as_luma(const int32_t* runs, int y, const float* luma, const uint8_t* from, uint8_t* to) {
  if (!runs) return;
  for (int i = runs[y]; i < runs[y + 1]; i += 2) {
    for (int x = runs[i]; x < runs[i + 1]; ++x) {
      to[x] = int(luma[0] * from[3 * x] + luma[1] * from[3 * x + 1] + luma[2] * from[3 * x + 2] + 0.5f);
    }
  }
}

}  // namespace cluie
