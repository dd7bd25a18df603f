// Applies a grid of affine maps to three planes, such as YUV 4:2:0, with no conversion to RGB.
#include "api.h"
#include "grid.h"
#include "pool.h"
#include "samples.h"

namespace cluie {
namespace {

// The rows that one row of the second and third planes belongs to: two of the first plane, then one of each.
struct Rows {
  const uint8_t* from[4];
  uint8_t* to[4];
};

// A lane is one sample of the second and third planes, with the kAcross x kDown of the first that it covers.
template <int kBytes, int kAcross, int kDown>
CLUIE_INLINE void map_samples(const Rows& rows, ptrdiff_t x, const Sweep<Wide>& maps, Wide peak) {
  constexpr int kBits = 8 * kBytes;
  const auto whole = [=](Wide v) { return saturated(v, peak); };
  const Wide u = real(widen<kBytes>(rows.from[2] + x * kBytes)), v = real(widen<kBytes>(rows.from[3] + x * kBytes));
  const auto rest = [&](int c) { return maps.term(c, 3) + maps.term(c, 1) * u + maps.term(c, 2) * v; };
  const Wide gain = maps.term(0, 0), base = rest(0);
  Wide sum{};
  CLUIE_UNROLL
  for (int r = 0; r < kDown; ++r) {
    const WideInts packed = widen<kAcross * kBytes>(rows.from[r] + x * kAcross * kBytes);
    WideBits result{};
    CLUIE_UNROLL
    for (int i = 0; i < kAcross; ++i) {
      const Wide y = real((packed >> (i * kBits)) & ((1 << kBits) - 1));
      sum += y;
      result |= whole(base + gain * y) << (i * kBits);
    }
    narrow<kAcross * kBytes>(rows.to[r] + x * kAcross * kBytes, result);
  }
  const Wide mean = sum * (1.f / (kAcross * kDown));
  CLUIE_UNROLL
  for (int c = 1; c < 3; ++c) narrow<kBytes>(rows.to[1 + c] + x * kBytes, whole(rest(c) + maps.term(c, 0) * mean));
}

// A stretch's last vector spills into the next stretch, which then overwrites it.
template <int kBytes, int kAcross, int kDown>
void map_rows(const Rows rows, int width, const float* row_maps, const Grid& grid, float peak) {
  const Wide peaks = splat<Wide>(peak);
  for (const Stretch stretch : grid.stretches()) {
    Sweep<Wide> maps(row_maps, stretch, grid.step());
    int x = stretch.first;
    for (; x < stretch.end && (x + kWideLanes) * kAcross <= width; x += kWideLanes, maps.advance()) {
      map_samples<kBytes, kAcross, kDown>(rows, x, maps, peaks);
    }
    for (; x < stretch.end; x += kWideLanes, maps.advance()) {
      uint8_t spare[4][2 * kWideLanes * kBytes] = {};
      const int first[2] = {x * kAcross * kBytes, x * kBytes}, count = std::min(kWideLanes * kAcross, width - x * kAcross);
      const int bytes[2] = {count * kBytes, ceil_div(count, kAcross) * kBytes};
      for (int r = 0; r < 4; ++r) std::memcpy(spare[r], rows.from[r] + first[r / 2], bytes[r / 2]);
      for (int r = 0; r < 2 && count % kAcross; ++r) std::memcpy(spare[r] + bytes[0], spare[r] + bytes[0] - kBytes, kBytes);
      map_samples<kBytes, kAcross, kDown>({{spare[0], spare[1], spare[2], spare[3]}, {spare[0], spare[1], spare[2], spare[3]}},
                                          0, maps, peaks);
      for (int r = 0; r < 4; ++r) {
        if (r != 1 || kDown == 2) std::memcpy(rows.to[r] + first[r / 2], spare[r], bytes[r / 2]);
      }
    }
  }
}

template <int kBytes>
auto mapper(int across, int down) {
  return down == 2 ? map_rows<kBytes, 2, 2> : across == 2 ? map_rows<kBytes, 2, 1> : map_rows<kBytes, 1, 1>;
}

}  // namespace

struct PlaneLayout {
  int32_t height, width;    // of the first plane
  int32_t across, down;     // its samples for one of the others': (1, 1), (2, 1) or (2, 2)
  int32_t bytes, peak;      // of a sample
  int32_t cells;
  int32_t strides[2][3];    // in bytes, of the input's planes and the output's
  int32_t threads;
};

}  // namespace cluie

// `maps` is (cells, cells, 3, 4), on the samples as they are stored. `kept` (see keep_runs) is for the first plane,
// and `kept_others` for the second and third.
CLUIE_API int cluie_apply_planes(const uint8_t* y, const uint8_t* u, const uint8_t* v, uint8_t* out_y, uint8_t* out_u,
                                 uint8_t* out_v, const cluie::PlaneLayout* layout, const float* maps,
                                 const int32_t* kept, const int32_t* kept_others) {
  using namespace cluie;
  return guarded([&] {
    const PlaneLayout l = *layout;
    require(l.height > 0 && l.width > 0 && l.cells > 0 && l.threads > 0, "expected sizes above 0");
    require(l.down >= 1 && l.down <= l.across && l.across <= 2 && (l.bytes == 1 || l.bytes == 2),
            "expected 4:2:0, 4:2:2 or 4:4:4, in one or two bytes");
    const Grid grid(maps, l.cells, ceil_div(l.width, l.across), 1);
    const auto map = l.bytes == 1 ? mapper<1>(l.across, l.down) : mapper<2>(l.across, l.down);
    const ptrdiff_t rows = ceil_div(l.height, l.down), bands = l.threads == 1 ? 1 : 4 * l.threads;
    std::vector<float> all_maps(bands * grid.row_terms());
    FramePool(l.threads)->run(bands, [&](int band, int) {
      float* row_maps = &all_maps[band * grid.row_terms()];
      for (ptrdiff_t row = rows * band / bands; row < rows * (band + 1) / bands; ++row) {
        const ptrdiff_t lines[4] = {row * l.down, std::min<ptrdiff_t>((row + 1) * l.down, l.height) - 1, row, row};
        Rows at{{y, y, u, v}, {out_y, out_y, out_u, out_v}};
        for (int r = 0; r < 4; ++r) {
          at.from[r] += lines[r] * l.strides[0][std::max(r - 1, 0)];
          at.to[r] += lines[r] * l.strides[1][std::max(r - 1, 0)];
        }
        grid.interpolate((row + 0.5) / rows, row_maps);
        map(at, l.width, row_maps, grid, l.peak);
        for (int r = 0; r < 4; ++r) keep_runs(r < 2 ? kept : kept_others, lines[r], l.bytes, at.from[r], at.to[r]);
      }
    });
  });
}
