// Fits a grid of 3x4 affine colour maps from a small image to its enhanced form, by least squares.
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "api.h"

namespace cluie {
namespace {

using Map = std::array<std::array<double, 4>, 3>;  // output channel by (r, g, b, 1)

// Sums of (r, g, b, 1) times itself, in rows 0 to 3, and times each output channel, in rows 4 to 6.
struct Sums {
  double of[7][4] = {};

  void add(const Sums& other, double weight) {
    for (int i = 0; i < 7; ++i) {
      for (int j = 0; j < 4; ++j) of[i][j] += weight * other.of[i][j];
    }
  }
};

// Ridge regression with the slopes drawn toward the prior's; the offset is free, so mean colours are met.
Map solve(const Sums& sums, const Map& prior, double ridge) {
  const double share = 1 / sums.of[3][3];
  double means[7], covariance[7][3];
  for (int i = 0; i < 7; ++i) means[i] = sums.of[i][3] * share;
  for (int i = 0; i < 7; ++i) {
    for (int j = 0; j < 3; ++j) covariance[i][j] = sums.of[i][j] * share - means[i] * means[j] + (i == j) * ridge;
  }
  double cofactors[3][3], determinant = 0;
  for (int i = 0; i < 3; ++i) {
    const double *p = covariance[(i + 1) % 3], *q = covariance[(i + 2) % 3];
    for (int j = 0; j < 3; ++j) cofactors[i][j] = p[(j + 1) % 3] * q[(j + 2) % 3] - p[(j + 2) % 3] * q[(j + 1) % 3];
    determinant += covariance[i][0] * cofactors[i][0];
  }
  Map map{};
  for (int c = 0; c < 3; ++c) {
    map[c][3] = means[4 + c];
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) map[c][i] += cofactors[i][j] * (covariance[4 + c][j] + ridge * prior[c][j]);
      map[c][i] /= determinant;
      map[c][3] -= map[c][i] * means[i];
    }
  }
  return map;
}

// Each pixel counts toward the four nearest cell centres, with the weights that will interpolate them.
std::vector<Sums> gather(const uint8_t* raw, const float* enhanced, int side, int cells) {
  std::vector<int> lower(side);
  std::vector<double> upper_weight(side);
  for (int i = 0; i < side; ++i) {
    const double place = std::clamp((i + 0.5) * cells / side - 0.5, 0.0, cells - 1.0);
    lower[i] = int(place);
    upper_weight[i] = place - lower[i];
  }
  std::vector<Sums> grid((cells + 1) * cells), row;
  for (int y = 0; y < side; ++y) {
    row.assign(cells + 1, {});
    for (int x = 0; x < side; ++x, raw += 3, enhanced += 3) {
      const double values[7] = {raw[0] / 255., raw[1] / 255., raw[2] / 255., 1, enhanced[0], enhanced[1], enhanced[2]};
      Sums pixel;
      for (int i = 0; i < 7; ++i) {
        for (int j = 0; j < 4; ++j) pixel.of[i][j] = values[i] * values[j];
      }
      row[lower[x]].add(pixel, 1 - upper_weight[x]);
      row[lower[x] + 1].add(pixel, upper_weight[x]);
    }
    for (int x = 0; x < cells; ++x) {
      grid[lower[y] * cells + x].add(row[x], 1 - upper_weight[y]);
      grid[(lower[y] + 1) * cells + x].add(row[x], upper_weight[y]);
    }
  }
  grid.resize(cells * cells);
  return grid;
}

}  // namespace
}  // namespace cluie

// `raw` and `enhanced` are (side, side, 3); `maps` is (cells, cells, 3, 4), on colours in 0..1. The global map
// is drawn toward the identity by `global_ridge`, and each cell's toward the global one by `local_ridge`.
CLUIE_API int cluie_fit(const uint8_t* raw, const float* enhanced, int side, int cells, float global_ridge,
                        float local_ridge, float* maps) {
  using namespace cluie;
  return guarded([&] {
    require(cells > 0 && cells <= side, "expected at least one pixel a cell");
    require(global_ridge > 0 && local_ridge > 0, "expected ridges above 0");
    const std::vector<Sums> grid = gather(raw, enhanced, side, cells);
    Sums all;
    for (const Sums& cell : grid) all.add(cell, 1);
    const Map global = solve(all, {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}, global_ridge);
    for (const Sums& cell : grid) {
      for (const auto& channel : cells == 1 ? global : solve(cell, global, local_ridge)) {
        maps = std::copy(channel.begin(), channel.end(), maps);
      }
    }
  });
}
