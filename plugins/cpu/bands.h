// A frame split into bands of detail, and what the detail stage measures in them. docs/detail.md has the method.
#pragma once

#include "pool.h"
#include "pyramid.h"

namespace cluie {

constexpr int kBands = 4;       // that are judged, an octave each
constexpr int kMostShift = 2;   // a large frame has so many more octaves below those
constexpr float kBrightest = 232;  // luma, past which nothing is raised
constexpr int kMostLevels = kMostShift + kBands + 1;

// One size of the pyramid. The first is half the frame's.
struct Level {
  Plane raw;        // luma
  Plane change[3];  // what the correction adds to that, and its U and V
};

struct Pyramid {
  int shift, channels;  // with no channel of change, it serves only to judge the noise
  Level levels[kMostLevels];

  int top() const { return shift + kBands; }
  const Plane& tiles() const { return levels[top() - 1].raw; }  // a sample of it is a tile
};

// Splits rows among threads, and gives each part spare rows that are as wide as the pyramid's first level.
class Parts {
 public:
  static constexpr int kSpareRows = 48;

  Parts(int threads, const Pyramid& pyramid, Arena& space);

  // Calls task(top, end, spare).
  template <class Task>
  void run(int rows, const Task& task) const {
    const int count = std::clamp(rows / kFewestRows, 1, pool_->threads() == 1 ? 1 : 2 * pool_->threads());
    pool_->run(count, [&](int part, int thread) { task(rows * part / count, rows * (part + 1) / count, spares_[thread]); });
  }

 private:
  static constexpr int kFewestRows = 16;
  FramePool pool_;
  std::vector<Plane> spares_;
};

// For each tile.
struct Readings {
  Plane amplitude[kBands];  // the mean size of the raw luma's band
  Plane product, square;    // the second band's corrected luma times its raw luma, and that squared
  Plane shown;              // the mean size of the second band's corrected Y, U and V together
};

// What the quietest tiles hold, where there is likely to be nothing but noise.
struct Noise {
  float quiet[kBands];  // amplitudes
  float upright;        // how far their edges favour the rows and columns: 0 in nature, and 1 in a grid of blocks
  float stretched;      // how far they favour just one of the two
  float busy;           // the second band's amplitude in the livelier tiles
};

// In 8-bit levels, for each band.
struct Tuning {
  float wanted[kBands];   // amplitude, which faint detail is raised toward
  float most[kBands];     // gain, the correction's own included
  float noise[kBands];    // amplitude
  float blocks[kBands];   // the amplitude that a codec's blocks may reach
  float white;            // the least amplitude of a sensor's noise, in the first band
  float raising, calming; // 0 to 1: how much of each is done
};

// For each tile.
struct Gains {
  Plane boost[kBands];  // on the raw luma's band, over and above the correction
  Plane floor[kBands];  // the size under which the correction's change to a band is taken for noise
  Plane finest;         // the whole gain on the luma within each block of 2x2 pixels
};

Pyramid plan_pyramid(int height, int width, int shift, int channels, Arena& space);
void build_levels(const Pyramid& pyramid, const Parts& parts);  // from the first
Readings read_bands(const Pyramid& pyramid, const Parts& parts, Arena& space);
Noise judge_noise(const Pyramid& pyramid, const Readings& readings);
Gains choose_gains(const Pyramid& pyramid, const Readings& readings, const Tuning& tuning, Arena& space);

}  // namespace cluie
