#pragma once

#include <cstddef>

namespace cluie {

// One image's features, channels-last. `channels` is a multiple of kChannelMultiple.
struct Shape {
  int height, width, channels;

  int tokens() const { return height * width; }
  size_t size() const { return size_t(tokens()) * channels; }
};

}  // namespace cluie
