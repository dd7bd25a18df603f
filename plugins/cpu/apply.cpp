// Applies a grid of affine colour maps to a full frame, interpolated between cell centres, in one pass.
#include "api.h"
#include "grid.h"
#include "pixels.h"
#include "pool.h"

namespace cluie {
namespace {

// Interpolating the maps is much of the work. Where cells are at least this tall, two rows share the maps of the
// line between them, which is off by no more than a fortieth of the difference between two cells.
constexpr int kSharingHeight = 20;

// Rows that share one set of maps, and how far apart they start.
struct Rows {
  const uint8_t* from;
  uint8_t* to;
  ptrdiff_t from_stride, to_stride;
};

template <int kRows, int kOut>
CLUIE_INLINE void map_pixels(Rows rows, ptrdiff_t x, const Sweep<Channel>& maps) {
  Channel in[kRows][3], out[kRows][3];
  CLUIE_UNROLL
  for (int r = 0; r < kRows; ++r) load_pixels(rows.from + r * rows.from_stride + 3 * x, in[r]);
  CLUIE_UNROLL
  for (int c = 0; c < kOut; ++c) {
    CLUIE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      out[r][c] = maps.term(c, 3) + maps.term(c, 0) * in[r][0] + maps.term(c, 1) * in[r][1] + maps.term(c, 2) * in[r][2];
    }
  }
  CLUIE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    uint8_t* const to = rows.to + r * rows.to_stride + kOut * x;
    kOut == 1 ? store_grey(to, out[r][0]) : store_pixels(to, out[r]);
  }
}

// A stretch's last vector spills into the next stretch, which then overwrites it.
template <int kRows, int kOut>
void map_rows(Rows rows, int width, const float* row_maps, const Grid& grid) {
  const int last_whole = width - kPixels - ceil_div(kPixelOverrun, 3);
  for (const Stretch stretch : grid.stretches()) {
    Sweep<Channel> maps(row_maps, stretch, grid.step());
    ptrdiff_t x = stretch.first;
    for (; x < std::min(stretch.end, last_whole + 1); x += kPixels, maps.advance()) {
      CLUIE_UNROLL
      for (int r = kRows; r < 2 * kRows; ++r) {  // the processor's own prefetching stops at every page
        __builtin_prefetch(rows.from + r * rows.from_stride + 3 * x, 0, 2);
        __builtin_prefetch(rows.to + r * rows.to_stride + kOut * x, 1, 2);
      }
      map_pixels<kRows, kOut>(rows, x, maps);
    }
    for (; x < stretch.end; x += kPixels, maps.advance()) {
      const int count = std::min<int>(kPixels, width - x);
      for (int r = 0; r < kRows; ++r) {
        uint8_t spare[3 * kPixels + kPixelOverrun] = {};
        std::memcpy(spare, rows.from + r * rows.from_stride + 3 * x, 3 * count);
        map_pixels<1, kOut>({spare, spare, 0, 0}, 0, maps);
        std::memcpy(rows.to + r * rows.to_stride + kOut * x, spare, kOut * count);
      }
    }
  }
}

}  // namespace
}  // namespace cluie

// `maps` is (cells, cells, 3, 4), on colours in 0..1 in the frame's channel order. The frame's rows start `stride`
// bytes apart; `out` is dense and does not overlap it. The pixels of `kept` (see keep_runs) are copied as they are.
// Unless `luma` is null, `out` has one channel: the first of the maps', and that weighting of the kept pixels.
CLUIE_API int cluie_apply(const uint8_t* frame, int height, int width, int stride, const float* maps, int cells,
                          uint8_t* out, const int32_t* kept, const float* luma, int threads) {
  using namespace cluie;
  return guarded([&] {
    require(height > 0 && width > 0 && cells > 0 && threads > 0, "expected sizes above 0");
    const Grid grid(maps, cells, width, 255);
    const int bands = threads == 1 ? 1 : 4 * threads;  // several a thread, in case one has to wait for a core
    const auto top = [&](int band) { return band == bands ? height : height * band / bands / 2 * 2; };
    std::vector<float> row_maps(bands * grid.row_terms());
    FramePool(threads)->run(bands, [&](int band, int) {
      float* row = &row_maps[band * grid.row_terms()];
      for (int y = top(band), count; y < top(band + 1); y += count) {
        count = height / cells >= kSharingHeight && y + 1 < height ? 2 : 1;
        grid.interpolate((y + 0.5 * count) / height, row);
        const ptrdiff_t out_stride = (luma ? 1 : 3) * width;
        const Rows rows{frame + ptrdiff_t(y) * stride, out + y * out_stride, stride, out_stride};
        const auto map = luma ? (count == 2 ? map_rows<2, 1> : map_rows<1, 1>) : (count == 2 ? map_rows<2, 3> : map_rows<1, 3>);
        map(rows, width, row, grid);
        for (int r = 0; r < count; ++r) {
          const uint8_t* from = rows.from + r * rows.from_stride;
          uint8_t* to = rows.to + r * rows.to_stride;
          luma ? keep_runs_as_luma(kept, y + r, luma, from, to) : keep_runs(kept, y + r, 3, from, to);
        }
      }
    });
  });
}
