#include "fence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <vector>

#include "api.h"

namespace cluie {
namespace {

// As in cluie_ros/base/levels.py, which says what each is for.
constexpr int kCells = 64, kAxes = 5, kRounds = 4;
constexpr float kEdge = 0.05f, kEdgeRamp = 0.07f, kBlack = 0.07f, kBlackRamp = 0.04f, kPale = 0.6f, kPaleRamp = 0.2f;
constexpr float kFence = 6.2f, kFenceRamp = 2.f, kLeastDeviation = 0.015f, kLeastSay = 1e-3f;
constexpr float kReachDown = 1.95f, kReachUp = 2.7f, kMargin = 0.012f, kLeastRange = 0.2f;
constexpr float kDetailCap = 0.7f / 255, kFadeStart = 0.11f / 255, kFadeWidth = 0.15f / 255;

constexpr int kArea = kCells * kCells;
using Plane = std::array<float, kArea>;

struct Planes {
  Plane colours[kAxes];  // r, g, b, r - g, g - b
  Plane allowed, say, field, scratch;
};

inline float larger(float a, float b) { return a > b ? a : b; }  // unlike std::max, these vectorise
inline float smaller(float a, float b) { return a < b ? a : b; }
inline float ramp(float x, float least) { return smaller(larger(x, least), 1.f); }

// A running sum for each column, so that the loop vectorises with no leave to reorder sums.
template <class Term>
float total(Term term) {
  float columns[kCells] = {};
  for (int row = 0; row < kArea; row += kCells) {
    for (int x = 0; x < kCells; ++x) columns[x] += term(row + x);
  }
  double sum = 0;
  for (const float column : columns) sum += column;
  return sum;
}

// Folds each 3x3. The outermost cells, which have no say, get values of no meaning.
template <class Fold>
void fold_3x3(Plane& field, Plane& rows, Fold fold) {
  for (int i = 1; i < kArea - 1; ++i) rows[i] = fold(field[i - 1], field[i], field[i + 1]);
  for (int i = kCells; i < kArea - kCells; ++i) field[i] = fold(rows[i - kCells], rows[i], rows[i + kCells]);
}

void grow(Plane& field, Plane& scratch) {
  fold_3x3(field, scratch, [](float a, float b, float c) { return larger(larger(a, b), c); });
}

void smooth(Plane& field, Plane& scratch) {
  fold_3x3(field, scratch, [](float a, float b, float c) { return (a + b + c) * (1.f / 3); });
}

void pool(const uint8_t* rgb, int height, int width, Plane* colours) {
  const auto first = [](int cell, int length) { return cell * length / kCells; };
  const auto end = [](int cell, int length) { return ((cell + 1) * length + kCells - 1) / kCells; };
  std::vector<uint32_t> sums(3 * size_t(width));
  for (int row = 0; row < kCells; ++row) {
    const int top = first(row, height), bottom = end(row, height);
    std::fill(sums.begin(), sums.end(), 0);
    for (int y = top; y < bottom; ++y) {
      const uint8_t* line = rgb + y * sums.size();
      std::transform(sums.begin(), sums.end(), line, sums.begin(), std::plus<>());
    }
    for (int column = 0; column < kCells; ++column) {
      const int left = first(column, width), right = end(column, width), i = row * kCells + column;
      const float share = 1 / (255.f * (bottom - top) * (right - left));
      for (int c = 0; c < 3; ++c) {
        uint32_t sum = 0;
        for (int x = left; x < right; ++x) sum += sums[3 * x + c];
        colours[c][i] = sum * share;
      }
      colours[3][i] = colours[0][i] - colours[1][i];
      colours[4][i] = colours[1][i] - colours[2][i];
    }
  }
}

void first_say(Planes& p) {
  const Plane &r = p.colours[0], &g = p.colours[1], &b = p.colours[2];
  float window[kCells];
  for (int i = 0; i < kCells; ++i) window[i] = ramp(((std::min(i, kCells - 1 - i) + 0.5f) / kCells - kEdge) / kEdgeRamp, 0);
  for (int i = 0; i < kArea; ++i) p.field[i] = -larger(larger(r[i], g[i]), b[i]);
  grow(p.field, p.scratch);
  for (int i = 0; i < kArea; ++i) {
    p.allowed[i] = window[i / kCells] * window[i % kCells] * ramp((-p.field[i] - kBlack) / kBlackRamp, kLeastSay);
    p.say[i] = p.allowed[i] * ramp((kPale - smaller(smaller(r[i], g[i]), b[i])) / kPaleRamp, 10 * kLeastSay);
  }
}

void fence_off(Planes& p) {
  const float says = total([&](int i) { return p.say[i]; });
  p.field.fill(0);
  for (const Plane& axis : p.colours) {
    const float centre = total([&](int i) { return p.say[i] * axis[i]; }) / says;
    const float scale = 1 / (total([&](int i) { return p.say[i] * std::abs(axis[i] - centre); }) / says + kLeastDeviation);
    for (int i = 0; i < kArea; ++i) p.field[i] = larger(p.field[i], std::abs(axis[i] - centre) * scale);
  }
  grow(p.field, p.scratch);
  for (int i = 0; i < kArea; ++i) p.say[i] = p.allowed[i] * ramp((kFence - p.field[i]) / kFenceRamp, kLeastSay * kLeastSay);
}

}  // namespace

Reading meter(const uint8_t* rgb, int height, int width) {
  const auto planes = std::make_unique<Planes>();
  Planes& p = *planes;
  pool(rgb, height, width, p.colours);
  first_say(p);
  for (int round = 0; round < kRounds; ++round) fence_off(p);

  const float says = total([&](int i) { return p.say[i]; });
  const auto mean = [&](auto term) { return total([&](int i) { return p.say[i] * term(i); }) / says; };
  Reading reading;
  for (int c = 0; c < 3; ++c) {
    const Plane& channel = p.colours[c];
    const float centre = mean([&](int i) { return channel[i]; });
    const auto deviation = [&](float side) {
      return std::cbrt(1e-9f + 2 * mean([&](int i) {
        const float apart = larger(side * (channel[i] - centre), 0);
        return apart * apart * apart;
      }));
    };
    reading.low[c] = larger(centre - kReachDown * deviation(-1) - kMargin, 0);
    reading.range[c] = larger(smaller(centre + kReachUp * deviation(1) + kMargin, 1) - reading.low[c], kLeastRange);
  }
  for (int i = 0; i < kArea; ++i) p.field[i] = (p.colours[0][i] + p.colours[1][i] + p.colours[2][i]) * (1.f / 3);
  smooth(p.field, p.scratch);
  Plane& smoother = p.allowed = p.field;
  smooth(smoother, p.scratch);
  const float detail = mean([&](int i) { return smaller(std::abs(p.field[i] - smoother[i]), kDetailCap); });
  reading.fade = ramp((detail - kFadeStart) / kFadeWidth, 0);
  return reading;
}

}  // namespace cluie

// `rgb` is dense, and `reading` gets three low points, three ranges and the fade.
CLUIE_API int cluie_meter(const uint8_t* rgb, int height, int width, cluie::Reading* reading) {
  using namespace cluie;
  return guarded([&] {
    require(height > 0 && width > 0 && height <= 1 << 14 && width <= 1 << 14, "expected sides of 1 to 16384");
    *reading = meter(rgb, height, width);
  });
}
