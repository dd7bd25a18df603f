// Corrects a frame's colours and raises its faint detail, in two passes. docs/detail.md has the method.
//
// The first pass corrects a copy of half the size. The second puts that copy's bands together again, each with its
// own gain, and adds the frame's finest luma to the result.
#include "api.h"
#include "bands.h"
#include "blocks.h"

namespace cluie {
namespace {

constexpr float kLimit = 8;  // wanted amplitudes. A boost that would be larger fades, so an edge gets no halo

struct FrameLayout {
  int32_t height, width;
  int32_t across, down;   // the first plane's samples for one of the others'; 0 for packed pixels
  int32_t bytes;          // of a sample
  int32_t channels;       // of the output: 3, 1 for packed pixels' luma, or 0 where there is none
  int32_t cells, shift, threads;
  int32_t strides[2][3];  // in bytes, of the input's planes and the output's
  int32_t stand_ins;      // their number
};

struct DetailTerms {
  ColourTerms colour;
  Tuning tuning;
};

struct Job {
  const uint8_t* from[3];
  uint8_t* to[3];
  FrameLayout layout;
  ColourTerms colour;
  const int32_t* stand_ins;  // (row, column) of each masked block, and of the block that takes its place
  const int32_t* kept[2];    // see keep_runs; for the first plane and for the others
};

template <class Layout>
int line_of(const Job& job, int plane, int y, int r) { return std::min(2 * y + r, job.layout.height - 1) / Layout::down(plane); }

template <class Layout>
BlockRows block_rows(const Job& job, int y) {
  BlockRows rows{};
  for (int p = 0; p < Layout::kPlanes; ++p) {
    for (int r = 0; r < 2; ++r) {
      const ptrdiff_t line = line_of<Layout>(job, p, y, r);
      rows.from[p][r] = job.from[p] + line * job.layout.strides[0][p];
      if (job.to[p]) rows.to[p][r] = job.to[p] + line * job.layout.strides[1][p];
    }
  }
  return rows;
}

// The processor's own prefetching stops at every page.
template <class Layout, int kWrite, class Byte>
CLUIE_INLINE void prefetch_next(Byte* const (&rows)[3][2], const int32_t (&strides)[3], int x) {
  constexpr int kBytes = kWrite ? Layout::kOutBytes : Layout::kInBytes;
  CLUIE_UNROLL
  for (int i = 0; i < 2 * Layout::kPlanes; ++i) {
    const int p = i / 2, bytes = 2 * kBytes / Layout::across(p);
    const uintptr_t ahead = uintptr_t(rows[p][i % 2]) + 2 / Layout::down(p) * ptrdiff_t(strides[p]) + x * bytes;
    CLUIE_UNROLL
    for (int offset = 0; offset < kWideLanes * bytes; offset += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + offset), kWrite, 2);
    }
  }
}

// Writes the first level's raw luma, and leaves the blocks' three mean channels in `means`.
template <class Layout>
void read_blocks(const Job& job, int y, float* __restrict luma, const Plane& means) {
  const BlockRows rows = block_rows<Layout>(job, y);
  const ColourTerms colour = job.colour;
  float* const out[3] = {means.row(0), means.row(1), means.row(2)};
  const auto take = [&](const BlockRows& from, int first, int x) CLUIE_INLINE_LAMBDA {
    Wide mean[3];
    Layout::means(from, first, mean);
    store(luma + x, luma_of(colour, mean));
    CLUIE_UNROLL
    for (int c = 0; c < 3; ++c) store(out[c] + x, mean[c]);
  };
  const int width = job.layout.width;
  int x = 0;
  for (; x < RowEnd<Layout>::start(width); x += kWideLanes) {
    prefetch_next<Layout, 0>(rows.from, job.layout.strides[0], x);
    take(rows, x, x);
  }
  for (; 2 * x < width; x += kWideLanes) take(RowEnd<Layout>(rows, x, width).spare, 0, x);
}

// A stretch's last vector spills into the next stretch, which then overwrites it.
template <int kChannels>
void correct_blocks(const Plane& means, const Grid& grid, const float* row_maps, const Level& level, int y) {
  const float *first = means.row(0), *second = means.row(1), *third = means.row(2);
  float* out[kChannels];
  for (int c = 0; c < kChannels; ++c) out[c] = level.change[c].row(y);
  for (const Stretch stretch : grid.stretches()) {
    Sweep<Wide> maps(row_maps, stretch, grid.step());
    for (int x = stretch.first; x < stretch.end; x += kWideLanes, maps.advance()) {
      const Wide a = at(first + x), b = at(second + x), d = at(third + x);
      CLUIE_UNROLL
      for (int c = 0; c < kChannels; ++c) {
        store(out[c] + x, maps.term(c, 3) + maps.term(c, 0) * a + maps.term(c, 1) * b + maps.term(c, 2) * d);
      }
    }
  }
  for (float* row : out) extend(row, level.raw.width);
}

// Masked blocks take the place of scene nearby, so that an overlay has no say in any band.
void fill_mask(const Job& job, const Pyramid& pyramid) {
  const Level& level = pyramid.levels[0];
  for (int c = -1; c < pyramid.channels; ++c) {
    const Plane& plane = c < 0 ? level.raw : level.change[c];
    for (const int32_t *each = job.stand_ins, *end = each + 4 * job.layout.stand_ins; each < end; each += 4) {
      plane.row(each[0])[each[1]] = plane.row(each[2])[each[3]];
    }
    plane.extend_edges();
  }
}

// `maps` is null where only the noise is to be judged.
template <class Layout>
void analyse(const Job& job, const float* maps, const Pyramid& pyramid, const Parts& parts) {
  const Level& first = pyramid.levels[0];
  const Grid grid(maps, maps ? job.layout.cells : 0, first.raw.width, 1, 0);
  parts.run(first.raw.height, [&](int top, int end, const Plane& spare) {
    std::vector<float> row_maps(grid.row_terms());
    for (int y = top; y < end; ++y) {
      read_blocks<Layout>(job, y, first.raw.row(y), spare);
      extend(first.raw.row(y), first.raw.width);
      if (!maps) continue;
      grid.interpolate((y + 0.5) / first.raw.height, row_maps.data());
      correct_blocks<Layout::kChannels>(spare, grid, row_maps.data(), first, y);
    }
  });
  if (job.layout.stand_ins) fill_mask(job, pyramid);
  build_levels(pyramid, parts);
}

// Adds one level's band to the result of the next coarser level, a row at a time.
template <int kChannels>
class BandMixer {
 public:
  static constexpr int kSpareRows = 9 * Enlarged::kSpareRows;

  BandMixer(const Pyramid& pyramid, int level, const Plane (&coarser)[3], const Gains& gains, const Tuning& tuning,
            const Plane& spare)
      : fine_(pyramid.levels[level]) {
    const int band = std::max(level - pyramid.shift, 0), doublings = pyramid.top() - 1 - level;
    int row = 0;
    const auto enlarged = [&](const Plane& plane, int times) { return Enlarged(plane, times, spare, Enlarged::kSpareRows * row++); };
    raw_ = enlarged(pyramid.levels[level + 1].raw, 1);
    for (int c = 0; c < kChannels; ++c) {
      change_[c] = enlarged(pyramid.levels[level + 1].change[c], 1);
      result_[c] = enlarged(coarser[c], 1);
    }
    boost_ = enlarged(gains.boost[band], doublings);
    floor_ = enlarged(gains.floor[band], doublings);
    share_ = 1.f / (1 << std::max(pyramid.shift - level, 0));  // a large frame's extra octaves get ever less
    limit_ = kLimit * tuning.wanted[band];
  }

  void mix(int y, float* const (&out)[3]) {
    const Line raw = raw_.line(y), boosts = boost_.line(y), floors = floor_.line(y);
    Line change[kChannels], result[kChannels];
    const float *own_raw = fine_.raw.row(y), *own_change[kChannels];
    for (int c = 0; c < kChannels; ++c) {
      change[c] = change_[c].line(y);
      result[c] = result_[c].line(y);
      own_change[c] = fine_.change[c].row(y);
    }
    const float share = share_, widest = limit_;
    for (int x = 0, width = fine_.raw.width; x < width; x += kWideLanes) {
      const Wide detail = at(own_raw + x) - raw[x];
      Wide changed[kChannels], size{};
      CLUIE_UNROLL
      for (int c = 0; c < kChannels; ++c) {
        changed[c] = at(own_change[c] + x) - change[c][x];
        size += magnitude(c ? changed[c] : detail + changed[c]);
      }
      const Wide floor = floors[x], energy = size * size + 1e-6f, kept = energy / (energy + floor * floor);
      CLUIE_UNROLL
      for (int c = 1; c < kChannels; ++c) store(out[c] + x, result[c][x] + kept * changed[c]);

      const Wide luma = result[0][x] + detail + kept * changed[0];
      // The most that comes of this is half the limit, so it reaches neither black nor white.
      const Wide boost = share * boosts[x] * detail;
      const Wide limit = min(2.f * max(min(luma, kBrightest - luma), Wide{}), splat<Wide>(widest)), room = limit * limit;
      store(out[0] + x, luma + boost * room / (room + boost * boost + 1e-6f));
    }
  }

 private:
  const Level& fine_;
  Enlarged raw_, change_[kChannels], result_[kChannels], boost_, floor_;
  float share_, limit_;
};

// One row of the first level's result, and the raw luma that it came from.
struct ResultRow {
  float* channels[3];
  const float* raw;
};

// `around` is the rows of the result above, at and below the row `y` of blocks.
template <class Layout>
void write_blocks(const Job& job, int y, const ResultRow (&around)[3], Line finest) {
  const BlockRows rows = block_rows<Layout>(job, y);
  const ColourTerms colour = job.colour;
  const int width = job.layout.width;
  const ResultRow centre = around[1];
  for (int r = 0; r < std::min(2, job.layout.height - 2 * y); ++r) {
    const ResultRow beside = around[2 * r];
    const auto fine_at = [&](int x) CLUIE_INLINE_LAMBDA {
      const auto between = [x](const float* near, const float* far) CLUIE_INLINE_LAMBDA {
        const auto column = [=](int offset) { return 3.f * at(near + x + offset) + at(far + x + offset); };
        const Wide middle = (3.f / 16) * column(0);
        return Halves{middle + (1.f / 16) * column(-1), middle + (1.f / 16) * column(1)};
      };
      const Halves luma = between(centre.channels[0], beside.channels[0]), raw = between(centre.raw, beside.raw);
      const Wide gain = finest[x];
      Fine fine{{luma.even - gain * raw.even, luma.odd - gain * raw.odd}, {}, {}, gain, {}, {}};
      if constexpr (Layout::kChannels == 3) {
        fine.gain -= colour.raw_share;
        fine.u = between(centre.channels[1], beside.channels[1]);
        fine.v = between(centre.channels[2], beside.channels[2]);
        fine.block_u = at(centre.channels[1] + x);
        fine.block_v = at(centre.channels[2] + x);
      }
      return fine;
    };
    int x = 0;
    for (; x < RowEnd<Layout>::start(width); x += kWideLanes) {
      r ? prefetch_next<Layout, 1>(rows.to, job.layout.strides[1], x) : prefetch_next<Layout, 0>(rows.from, job.layout.strides[0], x);
      Layout::write(rows, r, x, fine_at(x), colour);
    }
    for (; 2 * x < width; x += kWideLanes) {
      const RowEnd<Layout> end(rows, x, width);
      Layout::write(end.spare, r, 0, fine_at(x), colour);
      end.write_back(r);
    }
    for (int p = 0; p < Layout::kPlanes; ++p) {
      const int line = line_of<Layout>(job, p, y, r);
      if constexpr (Layout::kChannels == 1) {
        keep_runs_as_luma(job.kept[0], line, colour.luma, rows.from[0][r], rows.to[0][r]);
      } else {
        keep_runs(job.kept[p > 0], line, Layout::kInBytes, rows.from[p][r], rows.to[p][r]);
      }
    }
  }
}

// The first level's result is never stored whole: three rows of it at a time stay in the cache.
template <class Layout>
void write_rows(const Job& job, const Pyramid& pyramid, BandMixer<Layout::kChannels> mixer, const Gains& gains, int top,
                int end, const Plane& spare) {
  constexpr int kMixerRows = BandMixer<Layout::kChannels>::kSpareRows;
  const Plane& raw = pyramid.levels[0].raw;
  Enlarged finest(gains.finest, pyramid.top() - 1, spare, kMixerRows);
  const auto row_of = [&](int y) {
    y = std::clamp(y, 0, raw.height - 1);
    const int first = kMixerRows + Enlarged::kSpareRows + 3 * (y % 3);
    return ResultRow{{spare.row(first), spare.row(first + 1), spare.row(first + 2)}, raw.row(y)};
  };
  for (int y = top, mixed = std::max(top - 1, 0); y < end; ++y) {
    for (; mixed < std::min(y + 2, raw.height); ++mixed) {
      const ResultRow row = row_of(mixed);
      mixer.mix(mixed, row.channels);
      for (int c = 0; c < Layout::kChannels; ++c) extend(row.channels[c], raw.width);
    }
    write_blocks<Layout>(job, y, {row_of(y - 1), row_of(y), row_of(y + 1)}, finest.line(y));
  }
}

template <class Layout>
void enhance(const Job& job, const float* maps, const Tuning& tuning) {
  constexpr int kChannels = Layout::kChannels;
  Arena space;
  const Pyramid pyramid = plan_pyramid(job.layout.height, job.layout.width, job.layout.shift, kChannels, space);
  const Parts parts(job.layout.threads, pyramid, space);
  analyse<Layout>(job, maps, pyramid, parts);
  const Gains gains = choose_gains(pyramid, read_bands(pyramid, parts, space), tuning, space);

  const Level& top = pyramid.levels[pyramid.top()];
  Plane coarser[3] = {space.like(top.raw), top.change[1], top.change[2]};
  coarser[0].fill(0, top.raw.height, [&](int y, int x) { return at(top.raw.row(y) + x) + at(top.change[0].row(y) + x); });
  coarser[0].extend_edges();
  for (int level = pyramid.top() - 1; level > 0; --level) {
    Plane result[3];
    for (int c = 0; c < kChannels; ++c) result[c] = space.like(pyramid.levels[level].raw);
    parts.run(result[0].height, [&](int first, int end, const Plane& spare) {
      BandMixer<kChannels> mixer(pyramid, level, coarser, gains, tuning, spare);
      for (int y = first; y < end; ++y) mixer.mix(y, {result[0].row(y), result[1].row(y), result[2].row(y)});
    });
    for (int c = 0; c < kChannels; ++c) (coarser[c] = result[c]).extend_edges();
  }
  parts.run(pyramid.levels[0].raw.height, [&](int first, int end, const Plane& spare) {
    write_rows<Layout>(job, pyramid, {pyramid, 0, coarser, gains, tuning, spare}, gains, first, end, spare);
  });
}

// Calls body(Layout{}).
template <class Body>
void for_layout(const FrameLayout& l, Body body) {
  require(l.height > 0 && l.width > 0 && l.threads > 0 && l.shift >= 0 && l.shift <= kMostShift, "expected sizes above 0");
  if (!l.across) return l.channels == 1 ? body(Packed<1>{}) : body(Packed<3>{});
  require(l.down >= 1 && l.down <= l.across && l.across <= 2 && (l.bytes == 1 || l.bytes == 2),
          "expected 4:2:0, 4:2:2 or 4:4:4, in one or two bytes");
  if (l.down == 2) return l.bytes == 1 ? body(Planar<1, 2, 2>{}) : body(Planar<2, 2, 2>{});
  if (l.across == 2) return l.bytes == 1 ? body(Planar<1, 2, 1>{}) : body(Planar<2, 2, 1>{});
  return l.bytes == 1 ? body(Planar<1, 1, 1>{}) : body(Planar<2, 1, 1>{});
}

}  // namespace
}  // namespace cluie

// `layout` is a FrameLayout, and `terms` a DetailTerms. `maps` is (cells, cells, 3, 4), from the stored channels to a
// Level's change. Packed pixels are in `y` alone. The output does not overlap the input.
CLUIE_API int cluie_detail(const uint8_t* y, const uint8_t* u, const uint8_t* v, uint8_t* out_y, uint8_t* out_u,
                           uint8_t* out_v, const int32_t* layout, const float* terms, const float* maps,
                           const int32_t* stand_ins, const int32_t* kept, const int32_t* kept_others) {
  using namespace cluie;
  return guarded([&] {
    const auto own = load<DetailTerms>(terms);
    const Job job{{y, u, v}, {out_y, out_u, out_v}, load<FrameLayout>(layout), own.colour, stand_ins, {kept, kept_others}};
    require(job.layout.cells > 0, "expected a grid of maps");
    for_layout(job.layout, [&](auto form) { enhance<decltype(form)>(job, maps, own.tuning); });
  });
}

// `colour` is a ColourTerms, and `noise` gets a Noise.
CLUIE_API int cluie_judge_noise(const uint8_t* y, const uint8_t* u, const uint8_t* v, const int32_t* layout,
                                const float* colour, const int32_t* stand_ins, float* noise) {
  using namespace cluie;
  return guarded([&] {
    const Job job{{y, u, v}, {}, load<FrameLayout>(layout), load<ColourTerms>(colour), stand_ins, {}};
    for_layout(job.layout, [&](auto form) {
      Arena space;
      const Pyramid pyramid = plan_pyramid(job.layout.height, job.layout.width, job.layout.shift, 0, space);
      const Parts parts(job.layout.threads, pyramid, space);
      analyse<decltype(form)>(job, nullptr, pyramid, parts);
      const Noise judged = judge_noise(pyramid, read_bands(pyramid, parts, space));
      std::memcpy(noise, &judged, sizeof judged);
    });
  });
}
