// 3x3 convolution with zero padding by Winograd's F(4x4, 3x3): 36 products a tile in place of 144.
#pragma once

#include <array>

#include "parameters.h"
#include "pool.h"
#include "shape.h"

namespace cluie {

class Convolution {
 public:
  // Stored as (outputs, inputs, 3, 3). Both counts are padded with zeros to kChannelMultiple.
  Convolution(Parameters& parameters, int inputs, int outputs);

  // Calls emit(y, x, channel, sums) once for every pixel and vector of outputs.
  template <class Emit>
  void run(const float* x, Shape shape, Pool& pool, std::vector<Buffer<float>>& scratch, Emit emit) const {
    const int across = ceil_div(shape.width, kSide), tiles = across * ceil_div(shape.height, kSide);
    const auto& panels = matrices_[0].panels();
    const int parts = ceil_div(int(panels.size()), kPanelsPerTask);
    const size_t plane = kTiles * shape.channels + kSkew;
    for (Buffer<float>& buffer : scratch) buffer.reserve(kPoints * (plane + kProductPlane));

    pool.run(ceil_div(tiles, kTiles) * parts, [&](int task, int thread) {
      const int first = task / parts * kTiles, count = std::min(kTiles, tiles - first);
      float* inputs = scratch[thread].data();
      float* products = inputs + kPoints * plane;
      int tops[kTiles], lefts[kTiles];
      for (int i = 0; i < count; ++i) {
        tops[i] = (first + i) / across * kSide, lefts[i] = (first + i) % across * kSide;
        transform_input(x, shape, tops[i], lefts[i], inputs + i * shape.channels, plane);
      }
      Inputs points[kPoints];
      for (int point = 0; point < kPoints; ++point) points[point] = {inputs + point * plane, count};
      const size_t first_panel = task % parts * kPanelsPerTask;
      for (size_t p = first_panel; p < std::min(panels.size(), first_panel + kPanelsPerTask); ++p) {
        const int column = panels[p].column, width = panels[p].width;
        for (int point = 0; point < kPoints; ++point) {
          multiply_panel(points[point], matrices_[point], panels[p],
                         StoreTo{products + point * kProductPlane - column, width});
        }
        for (int i = 0; i < count; ++i) {
          each_vector(width, [&](int c, auto lanes) CLUIE_INLINE_LAMBDA {
            transform_output<decltype(lanes)>(products + i * width + c, shape, tops[i], lefts[i], column + c, emit);
          });
        }
      }
    });
  }

 private:
  static constexpr int kSide = 4, kSpan = kSide + 2;  // of a tile's outputs, and of its inputs
  static constexpr int kPoints = kSpan * kSpan;
  static constexpr int kTiles = 16;  // a task
  static constexpr int kPanelsPerTask = 144 / kPanelWidth;
  static constexpr int kSkew = 16;  // keeps the planes out of each other's cache sets
  static constexpr int kProductPlane = kTiles * kPanelWidth + kSkew;

  void transform_input(const float* x, Shape shape, int top, int left, float* out, size_t plane) const;

  // One dimension of the output transform.
  template <class V>
  static CLUIE_INLINE std::array<V, kSide> gather(const std::array<V, kSpan>& m) {
    const V sum = m[1] + m[2], difference = m[1] - m[2], far_sum = m[3] + m[4], far_difference = m[3] - m[4];
    return {m[0] + sum + far_sum, difference + 2.f * far_difference, sum + 4.f * far_sum,
            difference + 8.f * far_difference + m[5]};
  }

  template <class V, class Emit>
  static CLUIE_INLINE void transform_output(const float* products, Shape shape, int top, int left, int channel,
                                            const Emit& emit) {
    std::array<V, kSpan> rows[kSide];
    CLUIE_UNROLL
    for (int j = 0; j < kSpan; ++j) {
      const auto at = [=](int i) CLUIE_INLINE_LAMBDA { return load<V>(products + (kSpan * i + j) * kProductPlane); };
      const auto column = gather<V>({at(0), at(1), at(2), at(3), at(4), at(5)});
      CLUIE_UNROLL
      for (int i = 0; i < kSide; ++i) rows[i][j] = column[i];
    }
    for (int i = 0; i < std::min(kSide, shape.height - top); ++i) {
      const auto row = gather<V>(rows[i]);
      CLUIE_UNROLL
      for (int j = 0; j < kSide; ++j) {
        if (left + j < shape.width) emit(top + i, left + j, channel, row[j]);
      }
    }
  }

  std::array<PackedMatrix, kPoints> matrices_;
  std::vector<float> zeros_;
};

}  // namespace cluie
