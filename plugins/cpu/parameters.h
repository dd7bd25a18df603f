// Reads the network's parameters from one flat array, in the order that cluie_ros/kernels/native/network.py writes.
#pragma once

#include <vector>

#include "api.h"
#include "gemm.h"

namespace cluie {

class Parameters {
 public:
  Parameters(const float* values, size_t count, bool integers) : next_(values), left_(count), integers_(integers) {}

  bool integers() const { return integers_; }  // whether the products may use them

  const float* take(size_t count) {
    require(count <= left_, "expected more parameters for this layout");
    left_ -= count;
    return (next_ += count) - count;
  }

  std::vector<float> vector(size_t count) {
    const float* values = take(count);
    return {values, values + count};
  }

  // Stored as (outputs, inputs).
  PackedMatrix matrix(int inputs, int outputs) {
    const float* values = take(size_t(inputs) * outputs);
    PackedMatrix packed;
    packed.pack(inputs, outputs, integers_, [=](int k, int n) { return values[size_t(n) * inputs + k]; });
    return packed;
  }

  bool exhausted() const { return left_ == 0; }

 private:
  const float* next_;
  size_t left_;
  bool integers_;
};

}  // namespace cluie
