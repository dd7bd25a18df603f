// Planes of floats, and the steps up and down a Laplacian pyramid of them.
#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "buffer.h"
#include "simd.h"

namespace cluie {

// Floats before each row, and at least as many after it. Loops run on into them to finish a vector.
constexpr int kMargin = 3 * kWideLanes;

CLUIE_INLINE Wide at(const float* from) { return load<Wide>(from); }

// A row goes on in a straight line past both ends, so that a gradient of light leaves nothing in any band.
inline void extend(float* row, int width) {
  const int inward = width > 1;
  row[-1] = 2 * row[0] - row[inward];
  row[width] = 2 * row[width - 1] - row[width - 1 - inward];
  row[width + 1] = 2 * row[width] - row[width - 1];
}

// It has one more row above it, and two below.
struct Plane {
  float* first = nullptr;
  int height = 0, width = 0;
  ptrdiff_t stride = 0;

  float* row(int y) const { return first + y * stride; }

  // Writes value(y, x) for each vector of the rows [top, end).
  template <class Value>
  CLUIE_INLINE void fill(int top, int end, Value value) const {
    for (int y = top; y < end; ++y) {
      for (int x = 0; x < width; x += kWideLanes) store(row(y) + x, value(y, x));
    }
  }

  // Each row must have been extended already, which is quickest as soon as it is written.
  void extend_rows() const {
    const int inward = height > 1;
    for (const auto& [y, edge, inner] : {std::array{-1, 0, inward}, std::array{height, height - 1, height - 1 - inward},
                                        std::array{height + 1, height, height - 1}}) {
      for (int x = -1; x < width + 2; x += kWideLanes) store(row(y) + x, 2.f * at(row(edge) + x) - at(row(inner) + x));
    }
  }

  void extend_edges() const {
    for (int y = 0; y < height; ++y) extend(row(y), width);
    extend_rows();
  }

  void repeat_edges() const {
    for (int y = 0; y < height; ++y) row(y)[-1] = row(y)[0], row(y)[width] = row(y)[width - 1];
    std::copy_n(row(0) - 1, width + 2, row(-1) - 1);
    std::copy_n(row(height - 1) - 1, width + 2, row(height) - 1);
  }
};

// Memory for one call's planes. It goes back to a shared shelf, so that a stream of frames allocates nothing.
class Arena {
 public:
  Arena() {
    const std::lock_guard<std::mutex> lock(shelf().mutex);
    if (shelf().spare.empty()) return;
    buffers_ = std::move(shelf().spare.back());
    shelf().spare.pop_back();
  }

  ~Arena() {
    const std::lock_guard<std::mutex> lock(shelf().mutex);
    shelf().spare.push_back(std::move(buffers_));
  }

  Plane plane(int height, int width) {
    if (taken_ == buffers_.size()) buffers_.emplace_back();
    const ptrdiff_t stride = ceil_div(width, 2 * kWideLanes) * 2 * kWideLanes + kMargin;
    return {buffers_[taken_++].reserve((height + 3) * stride + 2 * kMargin) + stride + kMargin, height, width, stride};
  }

  Plane like(const Plane& other) { return plane(other.height, other.width); }

 private:
  struct Shelf {
    std::mutex mutex;
    std::vector<std::vector<Buffer<float>>> spare;
  };
  static Shelf& shelf() {
    static Shelf* const one = new Shelf;  // never freed, since another thread may be at work when the process ends
    return *one;
  }

  std::vector<Buffer<float>> buffers_;
  size_t taken_ = 0;
};

// The rows [top, end) of `coarse`, by the filter 1 3 3 1 both ways. `line` is a spare row as wide as `fine`.
inline void halve(const Plane& fine, const Plane& coarse, int top, int end, float* line) {
  for (int y = top; y < end; ++y) {
    const float *a = fine.row(2 * y - 1), *b = fine.row(2 * y), *c = fine.row(2 * y + 1), *d = fine.row(2 * y + 2);
    for (int x = -1; x < fine.width + 2; x += kWideLanes) {
      store(line + x, at(a + x) + at(d + x) + 3.f * (at(b + x) + at(c + x)));
    }
    const auto filtered = [line](int x) { return at(line + x - 1) + at(line + x + 2) + 3.f * (at(line + x) + at(line + x + 1)); };
    for (int x = 0; x < coarse.width; x += kWideLanes) {
      store(coarse.row(y) + x, evens(filtered(2 * x), filtered(2 * x + kWideLanes)) * (1.f / 64));
    }
    extend(coarse.row(y), coarse.width);
  }
}

// What lies a quarter of a sample before each of a row's samples, and a quarter after.
struct Halves {
  Wide even, odd;
};

CLUIE_INLINE Halves halves_of(const float* row) {
  const Wide centre = 0.75f * at(row);
  return {centre + 0.25f * at(row - 1), centre + 0.25f * at(row + 1)};
}

// A row that lies between two others.
struct Line {
  const float *above, *below;
  float share;

  CLUIE_INLINE Wide operator[](int x) const { return at(above + x) + share * (at(below + x) - at(above + x)); }
};

// Reads a plane, whose edges have been extended or repeated, as if it were doubled in size so many times.
class Enlarged {
 public:
  static constexpr int kSpareRows = 3;

  Enlarged() = default;
  Enlarged(const Plane& plane, int doublings, const Plane& spare, int first_row)
      : plane_(plane), doublings_(doublings),
        rows_{spare.row(first_row), spare.row(first_row + 1), spare.row(first_row + 2)} {}

  Line line(int y) {
    if (!doublings_) return {plane_.row(y), plane_.row(y), 0};
    const float place = (y + 0.5f) / (1 << doublings_) + 0.5f;
    const int below = int(place);
    return {widened(below - 1), widened(below), place - below};
  }

 private:
  const float* widened(int y) {
    float* const kept = rows_[y & 1];
    if (held_[y & 1] == y) return kept;
    held_[y & 1] = y;
    const float* from = plane_.row(y);
    for (int left = doublings_, width = plane_.width; left--; width *= 2) {
      float* const to = left % 2 ? rows_[2] : kept;
      for (int x = 0; x < width; x += kWideLanes) {
        const Halves both = halves_of(from + x);
        store(to + 2 * x, woven<0>(both.even, both.odd));
        store(to + 2 * x + kWideLanes, woven<1>(both.even, both.odd));
      }
      to[-1] = to[0];
      to[2 * width] = to[2 * width - 1];
      from = to;
    }
    return kept;
  }

  Plane plane_;
  int doublings_ = 0;
  float* rows_[kSpareRows] = {};
  int held_[2] = {-2, -2};
};

}  // namespace cluie
