// Judges a camera's noise from the quietest parts of one frame.
#include <cmath>

#include "bands.h"

namespace cluie {
namespace {

constexpr float kBlack = 6, kWhite = 245, kFlat = 0.02f;  // bars and burnt highlights have no noise, and say nothing
constexpr float kQuietShare = 0.3f, kBusyShare = 0.7f;
constexpr size_t kMostSearched = 256;  // patches, for the direction of their edges

// Four tiles.
struct Patch {
  int y, x;
  float amplitude[kBands];
};

template <class Value>
float quantile(std::vector<Patch> patches, float share, Value value) {
  const auto place = patches.begin() + int(share * (patches.size() - 1) + 0.5f);
  std::nth_element(patches.begin(), place, patches.end(), [&](const Patch& a, const Patch& b) { return value(a) < value(b); });
  return value(*place);
}

// The means of cos(2 * direction) and cos(4 * direction) over a patch's gradients, by their energy. The second needs
// no codec's period, and so still finds blocks that have been rescaled or coded again.
struct Directions {
  float stretched, upright;
};

Directions directions(const Plane& luma, const Patch& patch) {
  constexpr int kSide = 2 << (kBands - 1), kVectors = kSide * kSide / kWideLanes;
  Wide across[kVectors], down[kVectors], sum_across{}, sum_down{};
  for (int i = 0; i < kVectors; ++i) {
    const float* centre = luma.row(patch.y * kSide + i * kWideLanes / kSide) + patch.x * kSide + i * kWideLanes % kSide;
    const auto scharr = [centre](ptrdiff_t along, ptrdiff_t beside) {
      const auto step = [=](ptrdiff_t offset) { return at(centre + offset + along) - at(centre + offset - along); };
      return 3.f * (step(-beside) + step(beside)) + 10.f * step(0);
    };
    sum_across += across[i] = scharr(1, luma.stride);
    sum_down += down[i] = scharr(luma.stride, 1);
  }
  const float slope_across = sum_lanes(fold(sum_across)) / (kSide * kSide);  // of the light, which is no edge
  const float slope_down = sum_lanes(fold(sum_down)) / (kSide * kSide);
  Wide energy{}, stretched{}, aligned{};
  for (int i = 0; i < kVectors; ++i) {
    const Wide a = across[i] - slope_across, d = down[i] - slope_down, both = a * a + d * d;
    energy += both;
    stretched += a * a - d * d;
    aligned += both - 8.f * (a * d) * (a * d) / (both + 1e-9f);
  }
  const float total = sum_lanes(fold(energy)) + 1e-3f;
  return {sum_lanes(fold(stretched)) / total, sum_lanes(fold(aligned)) / total};
}

}  // namespace

Noise judge_noise(const Pyramid& pyramid, const Readings& readings) {
  const Plane& luma = pyramid.levels[pyramid.shift].raw;
  std::vector<Patch> patches;
  for (int y = 0; y < luma.height >> kBands; ++y) {
    for (int x = 0; x < luma.width >> kBands; ++x) {
      const auto mean = [=](const Plane& tiles) {
        const float *above = tiles.row(2 * y) + 2 * x, *below = above + tiles.stride;
        return (above[0] + above[1] + below[0] + below[1]) / 4;
      };
      Patch patch{y, x, {}};
      for (int band = 0; band < kBands; ++band) patch.amplitude[band] = mean(readings.amplitude[band]);
      const float level = mean(pyramid.tiles());
      if (level > kBlack && level < kWhite && patch.amplitude[0] > kFlat) patches.push_back(patch);
    }
  }
  if (patches.empty()) return {{1, 1, 1, 1}, 1, 0, 0};  // with nothing to go by, a level or two is taken for blocks

  Noise noise{};
  noise.busy = quantile(patches, kBusyShare, [](const Patch& each) { return each.amplitude[1]; });
  const auto loudness = [](const Patch& each) { return each.amplitude[0] + each.amplitude[1]; };
  const float limit = quantile(patches, kQuietShare, loudness);
  patches.erase(std::remove_if(patches.begin(), patches.end(), [&](const Patch& each) { return loudness(each) > limit; }),
                patches.end());
  for (int band = 0; band < kBands; ++band) {
    noise.quiet[band] = quantile(patches, 0.5f, [band](const Patch& each) { return each.amplitude[band]; });
  }
  const size_t searched = std::min(patches.size(), kMostSearched);
  for (size_t i = 0; i < searched; ++i) {
    const Directions own = directions(luma, patches[i * patches.size() / searched]);
    noise.stretched += own.stretched / searched;
    noise.upright += own.upright / searched;
  }
  return noise;
}

}  // namespace cluie
