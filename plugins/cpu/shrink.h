// Resizes an 8-bit picture of one or three channels by area, reading it once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cluie {

struct Source {
  const uint8_t* pixels;
  int height, width, channels;
  ptrdiff_t stride;
};

// Writes the output's rows [first, end), in order.
class Shrinker {
 public:
  Shrinker(Source source, int out_height, int out_width, uint8_t* out, int first, int end);

  // Writes every row that needs nothing beyond the source's first `rows`, so that it can follow another pass.
  void catch_up(int rows);

 private:
  struct Span {
    int first, last;
    float first_cut, last_cut;  // the parts of its end pixels that lie outside
  };

  void sum_rows(bool cached);
  void sum_pixels(uint8_t* out, float normaliser) const;
  void sum_samples(uint8_t* out, float normaliser) const;

  Source source_;
  int out_height_, next_, end_;
  uint8_t* out_;
  std::vector<Span> spans_;
  std::vector<uint16_t> sums_;
  std::vector<float> line_;
};

}  // namespace cluie
