// The fenced levels, which the bulk of the scene sets; docs/operators.md defines them.
#pragma once

#include <cstdint>

namespace cluie {

constexpr float kOuterSlope = 0.125f;  // of the curve beyond the range

struct Reading {
  float low[3], range[3], fade;  // on colours in 0..1
};

Reading meter(const uint8_t* rgb, int height, int width);

}  // namespace cluie
