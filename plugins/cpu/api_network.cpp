// The C interface to the whole network. One handle serves one thread at a time.
#include "api.h"
#include "network.h"

using namespace cluie;

namespace {

void require_size(int height, int width) {
  require(height > 0 && width > 0 && (height + 7LL) * (width + 7LL) <= kMaxTokens, "expected 1 to 2^28 pixels");
}

}  // namespace

// `levels` may be null.
CLUIE_API int cluie_network_create(const Layout* layout, const Levels* levels, const float* parameters, int count,
                                   int threads, Network** network) {
  return guarded([&] {
    require(layout->width > 0 && layout->width % kChannelMultiple == 0, "expected a width that is a multiple of 8");
    require(layout->clusters >= 1 && layout->clusters <= kMaxClusters, "expected 1 to 32 clusters");
    for (const int window : layout->windows) require(window == 3 || window == 5 || window == 7, "expected windows of 3, 5 or 7");
    *network = new Network(*layout, levels, Parameters(parameters, count, layout->integers && has_integer_products()),
                           threads);
  });
}

CLUIE_API int cluie_network_run(Network* network, const uint8_t* rgb, int height, int width, float* out,
                                double* seconds) {
  return guarded([&] {
    require_size(height, width);
    network->run(rgb, height, width, out, seconds);
  });
}

// `orders` holds every block's order, end to end. They are written, or, if `given`, read; each must be a permutation.
CLUIE_API int cluie_network_run_with_orders(Network* network, const uint8_t* rgb, int height, int width, float* out,
                                            int32_t* orders, int given) {
  return guarded([&] {
    require_size(height, width);
    network->run(rgb, height, width, out, nullptr, {orders, given != 0});
  });
}

CLUIE_API int cluie_has_integer_products() { return has_integer_products(); }

CLUIE_API void cluie_network_destroy(Network* network) { delete network; }
