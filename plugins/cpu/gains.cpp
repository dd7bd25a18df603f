// Decides, tile by tile, how far each band is raised, and how much of it is noise.
#include "bands.h"

namespace cluie {
namespace {

constexpr float kWhiteFall = 0.26f;    // white noise's energy in one band, over that in the next finer one
constexpr float kWhiteMargin = 1.3f;   // detail must stand so far above that noise
constexpr float kGateWidth = 0.7f;     // and counts in full at this share more
constexpr float kCoarseOverFine = 3.2f;  // a coarse band with no finer detail to match is a glow, or a far edge's skirt
constexpr float kLeastWhiteFall = 0.3f;  // the same in amplitude, for noise that nothing has smoothed
constexpr float kWellLit = 100;        // luma under which less is wanted, so that the dark stays dark
constexpr float kLeastGain = 0.5f, kMostGain = 12;  // of the correction itself
constexpr float kFloors[kBands] = {3, 3, 1.8f, 0};  // in amplitudes of the corrected noise
constexpr float kFinestShare = 0.5f;   // of the first band's boost

CLUIE_INLINE Wide clamp(Wide v, float low, float high) { return min(max(v, splat<Wide>(low)), splat<Wide>(high)); }

CLUIE_INLINE Wide root(Wide v) {
  CLUIE_UNROLL
  for (int i = 0; i < kWideLanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}

// Arithmetic on planes that have a sample for each tile.
class Tiles {
 public:
  Tiles(const Plane& shape, Arena& space) : shape_(shape), space_(space) {}

  // The plane of value(a, b, ...), for the samples of those planes.
  template <class Value, class... Planes>
  Plane map(Value value, const Planes&... planes) const {
    return made([&](int y, int x) { return value(at(planes.row(y) + x)...); });
  }

  Plane smoothed(const Plane& plane) const {
    return over_neighbours(plane, [](Wide a, Wide b, Wide c) { return 0.25f * (a + c) + 0.5f * b; });
  }

  Plane eroded(const Plane& plane) const {
    return over_neighbours(plane, [](Wide a, Wide b, Wide c) { return min(min(a, c), b); });
  }

 private:
  template <class Value>
  Plane made(Value value) const {
    const Plane plane = space_.like(shape_);
    plane.fill(0, plane.height, value);
    plane.repeat_edges();
    return plane;
  }

  template <class Join>
  Plane over_neighbours(const Plane& plane, Join join) const {
    plane.repeat_edges();
    const auto across = [&](const float* centre) { return join(at(centre - 1), at(centre), at(centre + 1)); };
    return made([&](int y, int x) {
      return join(across(plane.row(y - 1) + x), across(plane.row(y) + x), across(plane.row(y + 1) + x));
    });
  }

  const Plane& shape_;
  Arena& space_;
};

}  // namespace

Gains choose_gains(const Pyramid& pyramid, const Readings& readings, const Tuning& tuning, Arena& space) {
  const Tiles tiles(pyramid.tiles(), space);
  const Level& means = pyramid.levels[pyramid.top() - 1];
  Plane amplitude[kBands];
  for (int band = 0; band < kBands; ++band) amplitude[band] = tiles.smoothed(readings.amplitude[band]);
  const Plane shown = tiles.smoothed(readings.shown);
  const Plane own_gain = tiles.map([](Wide product, Wide square) { return clamp((product + 1e-4f) / (square + 1e-4f), kLeastGain, kMostGain); },
                                   tiles.smoothed(readings.product), tiles.smoothed(readings.square));

  // A scene has about as much in each octave, so what the first band has beyond the second is noise, or specks.
  const Plane white_energy = tiles.map(
      [&](Wide first, Wide second) {
        return max((first * first - second * second) * (1 / (1 - kWhiteFall)), splat<Wide>(tuning.white * tuning.white));
      },
      amplitude[0], amplitude[1]);
  // Detail counts only where every tile nearby has it, or each edge would get a rim of raised noise.
  const float fine_noise = kLeastWhiteFall * tuning.white;
  const Plane fine_detail = tiles.map(
      [=](Wide second) { return kCoarseOverFine * root(max(second * second - fine_noise * fine_noise, Wide{})); },
      tiles.eroded(readings.amplitude[1]));
  Plane real[kBands];
  float white_share = kWhiteMargin * kWhiteMargin;
  for (int band = 1; band < kBands; ++band) {
    white_share *= kWhiteFall;
    const float blocks = tuning.blocks[band];
    const auto gate = [=](Wide detail, Wide fine, Wide white) {
      return clamp((min(detail, fine) / root(white_share * white + blocks * blocks) - 1.f) * (1 / kGateWidth), 0, 1);
    };
    real[band] = tiles.map(gate, tiles.eroded(amplitude[band]), fine_detail, white_energy);
  }
  real[0] = real[1];

  Gains gains;
  for (int band = 0; band < kBands; ++band) {
    const Plane boost = tiles.map(
        [&](Wide is_real, Wide size, Wide own, Wide raw, Wide change) {
          const Wide wanted = tuning.wanted[band] * clamp((raw + change) * (1 / kWellLit), 0, 1);
          return tuning.raising * is_real * max(min(wanted / (size + 1e-3f), splat<Wide>(tuning.most[band])) - own, Wide{});
        },
        real[band], amplitude[band], own_gain, means.raw, means.change[0]);
    gains.boost[band] = tiles.smoothed(boost);
    gains.floor[band] = tiles.map(
        [&](Wide is_real, Wide corrected, Wide raw) {
          const Wide noise = corrected * min(tuning.noise[band] / (raw + 1e-3f), splat<Wide>(3));
          return tuning.calming * kFloors[band] * noise * (1.f - is_real);
        },
        tiles.smoothed(real[band]), shown, amplitude[1]);
  }
  gains.finest = tiles.map(
      [&](Wide own, Wide size, Wide boost, Wide raw, Wide change) {
        const Wide is_noise = clamp(1.5f * tuning.noise[0] / (size + 1e-3f) - 0.5f, 0, 1);
        const Wide headroom = clamp((kBrightest - raw - change) * (1 / kWellLit), 0, 1);
        return own + tuning.calming * is_noise * (1.f - own) + kFinestShare / (1 << pyramid.shift) * headroom * boost;
      },
      own_gain, amplitude[0], gains.boost[0], means.raw, means.change[0]);
  return gains;
}

}  // namespace cluie
