// 3x3 convolution with zero padding by Winograd's F(2x2, 3x3): 16 products a tile in place of 36.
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
    const int across = ceil_div(shape.width, 2), tiles = across * ceil_div(shape.height, 2);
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
        tops[i] = (first + i) / across * 2, lefts[i] = (first + i) % across * 2;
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
  static constexpr int kPoints = 16;
  static constexpr int kTiles = 32;  // a task
  static constexpr int kPanelsPerTask = 192 / kPanelWidth;
  static constexpr int kSkew = 16;  // keeps the 16 planes out of each other's cache sets
  static constexpr int kProductPlane = kTiles * kPanelWidth + kSkew;

  void transform_input(const float* x, Shape shape, int top, int left, float* out, size_t plane) const;

  template <class V, class Emit>
  static CLUIE_INLINE void transform_output(const float* products, Shape shape, int top, int left, int channel,
                                            const Emit& emit) {
    V rows[2][4];
    CLUIE_UNROLL
    for (int j = 0; j < 4; ++j) {
      const auto at = [=](int i) { return load<V>(products + (4 * i + j) * kProductPlane); };
      rows[0][j] = at(0) + at(1) + at(2);
      rows[1][j] = at(1) - at(2) - at(3);
    }
    CLUIE_UNROLL
    for (int i = 0; i < 2; ++i) {
      if (top + i >= shape.height) break;
      emit(top + i, left, channel, rows[i][0] + rows[i][1] + rows[i][2]);
      if (left + 1 < shape.width) emit(top + i, left + 1, channel, rows[i][1] - rows[i][2] - rows[i][3]);
    }
  }

  std::array<PackedMatrix, kPoints> matrices_;
  std::vector<float> zeros_;
};

}  // namespace cluie
