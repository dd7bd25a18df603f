// Builds the pyramid, and measures its bands tile by tile.
#include "bands.h"

namespace cluie {
namespace {

// The means over squares of 2^halvings samples a side, for one row of them.
class TileRow {
 public:
  TileRow(float* sums, int width) : sums_(sums), width_(width) { std::fill_n(sums, width + kWideLanes, 0.f); }

  CLUIE_INLINE void add(int x, Wide values) const { store(sums_ + x, at(sums_ + x) + values); }

  void write(int rows, int halvings, float* means) const {
    int width = width_;
    for (int step = 0; step < halvings; ++step, width = ceil_div(width, 2)) {
      sums_[width] = sums_[width - 1];
      for (int x = 0; 2 * x < width; x += kWideLanes) {
        const Wide left = at(sums_ + 2 * x), right = at(sums_ + 2 * x + kWideLanes);
        store(sums_ + x, evens(left, right) + odds(left, right));
      }
    }
    for (int x = 0; x < width; x += kWideLanes) store(means + x, at(sums_ + x) * (1.f / (rows << halvings)));
  }

 private:
  float* sums_;
  int width_;
};

// With no channels, only the amplitude is read.
template <int kChannels>
void read_band(const Pyramid& pyramid, int band, const Readings& readings, int top, int end, const Plane& spare) {
  const Level &fine = pyramid.levels[pyramid.shift + band], &coarse = pyramid.levels[pyramid.shift + band + 1];
  const int halvings = kBands - 1 - band, width = fine.raw.width;
  constexpr int kSums = 4;
  Enlarged raw(coarse.raw, 1, spare, kSums), change[3];
  for (int c = 0; c < kChannels; ++c) change[c] = {coarse.change[c], 1, spare, kSums + (c + 1) * Enlarged::kSpareRows};
  for (int tile = top; tile < end; ++tile) {
    const TileRow amplitude(spare.row(0), width), product(spare.row(1), kChannels ? width : 0);
    const TileRow square(spare.row(2), kChannels ? width : 0), shown(spare.row(3), kChannels ? width : 0);
    const int first = tile << halvings, rows = std::min(1 << halvings, fine.raw.height - first);
    for (int y = first; y < first + rows; ++y) {
      const Line smooth = raw.line(y);
      Line smooth_change[3];
      for (int c = 0; c < kChannels; ++c) smooth_change[c] = change[c].line(y);
      for (int x = 0; x < width; x += kWideLanes) {
        const Wide detail = at(fine.raw.row(y) + x) - smooth[x];
        amplitude.add(x, magnitude(detail));
        if constexpr (kChannels > 0) {
          const auto changed = [&](int c) { return at(fine.change[c].row(y) + x) - smooth_change[c][x]; };
          const Wide luma = detail + changed(0);
          product.add(x, luma * detail);
          square.add(x, detail * detail);
          shown.add(x, kChannels == 1 ? magnitude(luma) : magnitude(luma) + magnitude(changed(1)) + magnitude(changed(2)));
        }
      }
    }
    amplitude.write(rows, halvings, readings.amplitude[band].row(tile));
    if constexpr (kChannels > 0) {
      product.write(rows, halvings, readings.product.row(tile));
      square.write(rows, halvings, readings.square.row(tile));
      shown.write(rows, halvings, readings.shown.row(tile));
    }
  }
}

}  // namespace

Parts::Parts(int threads, const Pyramid& pyramid, Arena& space) : pool_(threads) {
  const int widest = 2 * pyramid.tiles().width << (pyramid.top() - 2);  // a row of tiles, enlarged in full
  for (int thread = 0; thread < pool_->threads(); ++thread) spares_.push_back(space.plane(kSpareRows, widest + kMargin));
}

Pyramid plan_pyramid(int height, int width, int shift, int channels, Arena& space) {
  Pyramid pyramid{shift, channels, {}};
  for (int level = 0; level <= pyramid.top(); ++level) {
    height = ceil_div(height, 2);
    width = ceil_div(width, 2);
    pyramid.levels[level].raw = space.plane(height, width);
    for (int c = 0; c < channels; ++c) pyramid.levels[level].change[c] = space.plane(height, width);
  }
  return pyramid;
}

void build_levels(const Pyramid& pyramid, const Parts& parts) {
  for (int level = 0;; ++level) {
    const Level& fine = pyramid.levels[level];
    fine.raw.extend_rows();
    for (int c = 0; c < pyramid.channels; ++c) fine.change[c].extend_rows();
    if (level == pyramid.top()) return;
    const Level& coarse = pyramid.levels[level + 1];
    parts.run(coarse.raw.height, [&](int top, int end, const Plane& spare) {
      halve(fine.raw, coarse.raw, top, end, spare.row(0));
      for (int c = 0; c < pyramid.channels; ++c) halve(fine.change[c], coarse.change[c], top, end, spare.row(0));
    });
  }
}

Readings read_bands(const Pyramid& pyramid, const Parts& parts, Arena& space) {
  const Plane& tiles = pyramid.tiles();
  Readings readings{{}, space.like(tiles), space.like(tiles), space.like(tiles)};
  for (Plane& amplitude : readings.amplitude) amplitude = space.like(tiles);
  const auto read_in_full = pyramid.channels == 3 ? read_band<3> : pyramid.channels ? read_band<1> : read_band<0>;
  parts.run(tiles.height, [&](int top, int end, const Plane& spare) {
    for (int band = 0; band < kBands; ++band) {
      (band == 1 ? read_in_full : read_band<0>)(pyramid, band, readings, top, end, spare);
    }
  });
  return readings;
}

}  // namespace cluie
