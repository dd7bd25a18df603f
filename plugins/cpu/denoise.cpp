// Averages a plane with the last result, moved as the scene moved, wherever the two differ by no more than noise.
// tests/support/cleaning.py has the same in plain NumPy.
#include <algorithm>

#include "api.h"
#include "grid.h"
#include "pool.h"

namespace cluie {
namespace {

constexpr int kTile = 16;  // pixels that share one motion, across and down; also the lanes of a vector
constexpr int kSubpixels = 16;

struct DenoiseLayout {
  int32_t height, width, channels;
  int32_t extra_bits;  // of a sample, beyond 8
  int32_t stride;      // of the present plane, in samples; the past and the result are dense
  int32_t limit;       // the difference at which the past counts for nothing, in 72nds of an 8-bit level
  int32_t share;       // of the past where the difference is under half of that, in 256ths
  int32_t threads;
};

// Differences are kept in eighths of a level. For bytes, nine of them still fit 16 bits.
template <class Sample>
struct Lanes {
  using Signed = std::conditional_t<sizeof(Sample) == 1, int16_t, int32_t>;
  typedef Sample Stored __attribute__((vector_size(kTile * sizeof(Sample))));
  typedef Signed S __attribute__((vector_size(kTile * sizeof(Signed))));
  typedef std::make_unsigned_t<Signed> U __attribute__((vector_size(kTile * sizeof(Signed))));

  static CLUIE_INLINE U widen(const Sample* from) {
#ifdef __AVX2__
    if constexpr (sizeof(Sample) == 1) return (U)_mm256_cvtepu8_epi16(load<__m128i>(from));
#endif
    return __builtin_convertvector(load<Stored>(from), U);
  }
  static CLUIE_INLINE S all(int value) { return S{} + Signed(value); }
  static CLUIE_INLINE S most(S a, S b) { return a > b ? a : b; }
  static CLUIE_INLINE S least(S a, S b) { return a < b ? a : b; }
  static CLUIE_INLINE S size(S a) { return most(a, -a); }
};

// The pixel that a place in sixteenths lies at or after, such that `span` pixels and one more fit; and how far after.
CLUIE_INLINE std::pair<int, int> locate(int place, int length, int span) {
  place = std::clamp(place, 0, (length - span) * kSubpixels);
  const int whole = std::min(place / kSubpixels, length - span - 1);
  return {whole, place - whole * kSubpixels};
}

template <class Sample>
struct Band {
  using L = Lanes<Sample>;
  using Signed = typename L::Signed;
  using S = typename L::S;
  using U = typename L::U;

  const DenoiseLayout l;
  const Sample *present, *past;
  Sample* out;

  int samples() const { return l.width * l.channels; }
  int pitch() const { return samples() + 2 * l.channels; }  // of the differences, with a pixel of margin each side

  // The present less the moved past, for one row.
  void subtract(int y, const int16_t* motions, Signed* differences) const {
    const int channels = l.channels, row = samples(), width = l.width, height = l.height;
    const Sample* now = present + ptrdiff_t(y) * l.stride;
    for (int tile = 0; tile < ceil_div(width, kTile); ++tile) {
      const int left = std::min(tile * kTile, width - kTile);
      const auto [x, across] = locate(left * kSubpixels + motions[2 * tile], width, kTile);
      const auto [top, down] = locate(y * kSubpixels + motions[2 * tile + 1], height, 1);
      const U right = (U)L::all(across), below = (U)L::all(down);
      const Sample* from = past + ptrdiff_t(top) * row + x * channels;
      for (int at = left * channels, end = at + kTile * channels; at < end; at += kTile, from += kTile) {
        const auto between = [&](U a, U b, U share) { return (a << 4) + (b - a) * share; };
        const U upper = between(L::widen(from), L::widen(from + channels), right);
        const U lower = between(L::widen(from + row), L::widen(from + row + channels), right);
        const S difference = (S)(L::widen(now + at) << 3) - (S)((between(upper, lower, below) + 16) >> 5);
        std::memcpy(differences + at, &difference, sizeof difference);
      }
    }
    std::copy_n(differences, channels, differences - channels);
    std::copy_n(differences + row - channels, channels, differences + row);
  }

  // A line or an edge that has moved shows in the sum over 3x3 pixels, and a fine texture in the pixel alone.
  void mix(int y, const Signed* differences) const {
    const int channels = l.channels, row = samples(), step = pitch(), extra = sizeof(Sample) == 1 ? 0 : l.extra_bits;
    const S limit = L::all(l.limit), half = L::all(l.limit / 2), gain = L::all(l.share * 128 / (l.limit / 2));
    const Sample* now = present + ptrdiff_t(y) * l.stride;
    Sample* to = out + ptrdiff_t(y) * row;
    for (int first = 0; first < row; first += kTile) {
      const int at = std::min(first, row - kTile);
      const auto three = [&](const Signed* d) { return load<S>(d - channels) + load<S>(d) + load<S>(d + channels); };
      const Signed* d = differences + at;
      const S own = load<S>(d), size = L::size(own), around = L::size(three(d - step) + three(d) + three(d + step));
      const S trust = L::least(L::most(limit - (L::most(around, 3 * size) >> extra), S{}), half);
      const S change = (S)(((U)size * (U)((trust * gain) >> 7) + 400) >> 11);
      const auto result = __builtin_convertvector((S)L::widen(now + at) - (own < 0 ? -change : change), typename L::Stored);
      std::memcpy(to + at, &result, sizeof result);
    }
  }
};

template <class Sample>
void denoise(const void* present, const void* past, void* out, const DenoiseLayout& l, const int16_t* motions,
             const int32_t* kept, float* mismatches) {
  const Band<Sample> band{l, static_cast<const Sample*>(present), static_cast<const Sample*>(past), static_cast<Sample*>(out)};
  const int tiles = ceil_div(l.width, kTile), pitch = band.pitch();
  std::vector<typename Band<Sample>::Signed> scratch(size_t(l.threads) * (kTile + 2) * pitch);
  FramePool(l.threads)->run(ceil_div(l.height, kTile), [&](int number, int thread) {
    auto* first = &scratch[(size_t(thread) * (kTile + 2) + 1) * pitch + l.channels];
    const int top = number * kTile, rows = std::min(kTile, l.height - top);
    for (int r = -1; r <= rows; ++r) {
      const int y = std::clamp(top + r, 0, l.height - 1);
      band.subtract(y, motions + 2 * tiles * (y / kTile), first + r * pitch);
      if (r < 1) continue;
      const ptrdiff_t done = top + r - 1;
      band.mix(done, first + (r - 1) * pitch);
      keep_runs(kept, done, l.channels * sizeof(Sample), band.present + done * l.stride, band.out + done * band.samples());
    }
    for (int tile = 0; tile < tiles; ++tile) {
      const auto* d = first + std::min(tile * kTile, l.width - kTile) * l.channels;
      int sum = 0;
      for (int i = 0; i < kTile; ++i) sum += std::abs(d[i]) + std::abs(d[rows / 2 * pitch + i]);
      mismatches[number * tiles + tile] = sum / float(16 * kTile << l.extra_bits);
    }
  });
}

}  // namespace
}  // namespace cluie

// `motions` is (tiles down, tiles across, 2): where each tile was in `past`, in sixteenths of a pixel across and down.
// `mismatches` gets each tile's mean difference, in 8-bit levels. The pixels of `kept` (see keep_runs) are copied.
CLUIE_API int cluie_denoise(const void* present, const void* past, void* out, int bytes, const void* layout,
                            const int16_t* motions, const int32_t* kept, float* mismatches) {
  using namespace cluie;
  return guarded([&] {
    const DenoiseLayout& l = *static_cast<const DenoiseLayout*>(layout);
    require(l.width > kTile && l.height > 1 && l.channels > 0 && l.threads > 0, "expected a plane wider than a tile");
    require(l.limit >= 2 && l.limit <= 900 && l.share >= 0 && l.share <= 216, "expected a limit and a share in range");
    (bytes == 1 ? denoise<uint8_t> : denoise<uint16_t>)(present, past, out, l, motions, kept, mismatches);
  });
}
