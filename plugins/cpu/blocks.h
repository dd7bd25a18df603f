// How the detail stage reads and writes each layout of a frame, in vectors of blocks of 2x2 pixels.
#pragma once

#include "grid.h"
#include "pixels.h"
#include "pyramid.h"
#include "samples.h"

namespace cluie {

// Between a frame's stored channels and Y, U and V, which are in 8-bit levels whatever the frame's depth.
struct ColourTerms {
  float luma[4];     // Y, from the three channels and 1
  float back[3][4];  // each channel, from Y, U, V and 1
  float raw_share;   // of the stored channel, which is added to that
  float peak;
};

// The two rows of each plane that a row of blocks covers. Packed pixels have one plane.
struct BlockRows {
  const uint8_t* from[3][2];
  uint8_t* to[3][2];
};

// What one row of each block becomes: Y is luma + gain * the pixel's own raw Y.
struct Fine {
  Halves luma, u, v;
  Wide gain, block_u, block_v;
};

CLUIE_INLINE Wide luma_of(const ColourTerms& terms, const Wide (&channels)[3]) {
  return terms.luma[3] + terms.luma[0] * channels[0] + terms.luma[1] * channels[1] + terms.luma[2] * channels[2];
}

CLUIE_INLINE Wide stored(const ColourTerms& terms, int c, Wide raw, Wide y, Wide u, Wide v) {
  const float* back = terms.back[c];
  return back[3] + terms.raw_share * raw + back[0] * y + back[1] * u + back[2] * v;
}

// Three bytes a pixel. With one channel out, that is Y.
template <int kOut>
struct Packed {
  static constexpr int kPlanes = 1, kChannels = kOut, kOverrun = ceil_div(kPixelOverrun, 3);
  static constexpr int across(int) { return 1; }
  static constexpr int down(int) { return 1; }
  static constexpr int kInBytes = 3, kOutBytes = kOut;

  static CLUIE_INLINE void means(const BlockRows& rows, int x, Wide (&mean)[3]) {
    Wide pixels[2][2][3];
    CLUIE_UNROLL
    for (int i = 0; i < 4; ++i) load_wide_pixels(rows.from[0][i / 2] + 3 * (2 * x + i % 2 * kWideLanes), pixels[i / 2][i % 2]);
    CLUIE_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Wide left = pixels[0][0][c] + pixels[1][0][c], right = pixels[0][1][c] + pixels[1][1][c];
      mean[c] = 0.25f * (evens(left, right) + odds(left, right));
    }
  }

  template <int kHalf>
  static CLUIE_INLINE void write_half(const BlockRows& rows, int r, int x, const Fine& fine, const ColourTerms& terms) {
    const ptrdiff_t first = 2 * x + kHalf * kWideLanes;
    Wide raw[3], out[3];
    load_wide_pixels(rows.from[0][r] + 3 * first, raw);
    const Wide y = woven<kHalf>(fine.luma.even, fine.luma.odd) + woven<kHalf>(fine.gain, fine.gain) * luma_of(terms, raw);
    if constexpr (kOut == 1) {
      narrow<1>(rows.to[0][r] + first, saturated(y + 0.5f, splat<Wide>(255)));
    } else {
      const Wide u = woven<kHalf>(fine.u.even, fine.u.odd), v = woven<kHalf>(fine.v.even, fine.v.odd);
      CLUIE_UNROLL
      for (int c = 0; c < 3; ++c) out[c] = (y + 0.5f) + terms.back[c][1] * u + terms.back[c][2] * v;
      if (terms.raw_share > 0) {
        CLUIE_UNROLL
        for (int c = 0; c < 3; ++c) out[c] += terms.raw_share * raw[c];
      }
      store_wide_pixels(rows.to[0][r] + 3 * first, out);
    }
  }

  static CLUIE_INLINE void write(const BlockRows& rows, int r, int x, const Fine& fine, const ColourTerms& terms) {
    write_half<0>(rows, r, x, fine, terms);
    write_half<1>(rows, r, x, fine, terms);
  }
};

// Three planes, of which the second and third have one sample for kAcross x kDown of the first's.
template <int kBytes, int kAcross, int kDown>
struct Planar {
  static constexpr int kPlanes = 3, kChannels = 3, kOverrun = 0;
  static constexpr int across(int plane) { return plane ? kAcross : 1; }
  static constexpr int down(int plane) { return plane ? kDown : 1; }
  static constexpr int kInBytes = kBytes, kOutBytes = kBytes, kBits = 8 * kBytes;

  static CLUIE_INLINE Halves read(const BlockRows& rows, int c, int r, ptrdiff_t x) {
    if (across(c) == 2) {
      const Wide both = real(widen<kBytes>(rows.from[c][r] + x * kBytes));
      return {both, both};
    }
    const WideInts pairs = widen<2 * kBytes>(rows.from[c][r] + 2 * x * kBytes);
    return {real(pairs & ((1 << kBits) - 1)), real((pairs >> kBits) & ((1 << kBits) - 1))};
  }

  static CLUIE_INLINE void means(const BlockRows& rows, int x, Wide (&mean)[3]) {
    CLUIE_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Halves top = read(rows, c, 0, x), bottom = read(rows, c, 1, x);
      mean[c] = down(c) == 2 ? top.even : 0.25f * ((top.even + top.odd) + (bottom.even + bottom.odd));
    }
  }

  static CLUIE_INLINE void write(const BlockRows& rows, int r, ptrdiff_t x, const Fine& fine, const ColourTerms& terms) {
    const Wide peak = splat<Wide>(terms.peak);
    const auto write_pairs = [&](int c, Wide even, Wide odd) CLUIE_INLINE_LAMBDA {
      narrow<2 * kBytes>(rows.to[c][r] + 2 * x * kBytes, saturated(even, peak) | saturated(odd, peak) << kBits);
    };
    if constexpr (kAcross == 1) {  // these may be red, green and blue
      const Halves raw[3] = {read(rows, 0, r, x), read(rows, 1, r, x), read(rows, 2, r, x)};
      const Wide even = fine.luma.even + fine.gain * luma_of(terms, {raw[0].even, raw[1].even, raw[2].even});
      const Wide odd = fine.luma.odd + fine.gain * luma_of(terms, {raw[0].odd, raw[1].odd, raw[2].odd});
      CLUIE_UNROLL
      for (int c = 0; c < 3; ++c) {
        write_pairs(c, stored(terms, c, raw[c].even, even, fine.u.even, fine.v.even),
                    stored(terms, c, raw[c].odd, odd, fine.u.odd, fine.v.odd));
      }
    } else {
      const Halves raw = read(rows, 0, r, x);
      const auto first = [&](Wide luma, Wide sample) CLUIE_INLINE_LAMBDA {
        const Wide y = luma + fine.gain * (terms.luma[3] + terms.luma[0] * sample);
        return terms.back[0][3] + terms.raw_share * sample + terms.back[0][0] * y;
      };
      write_pairs(0, first(fine.luma.even, raw.even), first(fine.luma.odd, raw.odd));
      if (r % kDown) return;
      CLUIE_UNROLL
      for (int c = 1; c < 3; ++c) {
        const Wide sample = stored(terms, c, read(rows, c, r, x).even, Wide{}, fine.block_u, fine.block_v);
        narrow<kBytes>(rows.to[c][r] + x * kBytes, saturated(sample, peak));
      }
    }
  }
};

// The blocks at the end of a row, in memory of their own that a whole vector may read and write.
template <class Layout>
class RowEnd {
 public:
  RowEnd(const BlockRows& rows, int x, int width) : real_(rows), x_(x), width_(width) {
    for (int p = 0; p < Layout::kPlanes; ++p) {
      for (int r = 0; r < 2; ++r) {
        const int bytes = samples(p) * Layout::kInBytes;
        std::memcpy(in_[p][r], rows.from[p][r] + first(p) * Layout::kInBytes, bytes);
        std::memcpy(in_[p][r] + bytes, in_[p][r] + bytes - Layout::kInBytes, Layout::kInBytes);  // for an odd width
        spare.from[p][r] = in_[p][r];
        spare.to[p][r] = out_[p][r];
      }
    }
  }

  void write_back(int r) const {
    for (int p = 0; p < Layout::kPlanes; ++p) {
      if (r % Layout::down(p)) continue;
      std::memcpy(real_.to[p][r] + first(p) * Layout::kOutBytes, out_[p][r], samples(p) * Layout::kOutBytes);
    }
  }

  // The first block that a vector can't take from the frame itself.
  static int start(int width) { return (width - Layout::kOverrun) / (2 * kWideLanes) * kWideLanes; }

  BlockRows spare{};

 private:
  int first(int plane) const { return 2 * x_ / Layout::across(plane); }
  int samples(int plane) const { return ceil_div(std::min(2 * kWideLanes, width_ - 2 * x_), Layout::across(plane)); }

  static constexpr int kBytes = 2 * kWideLanes * 3 + kPixelOverrun;
  const BlockRows& real_;
  int x_, width_;
  uint8_t in_[Layout::kPlanes][2][kBytes] = {}, out_[Layout::kPlanes][2][kBytes];
};

}  // namespace cluie
