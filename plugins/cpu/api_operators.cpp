// The C interface to each operator alone. Arrays are dense, channels-last, and hold `batch` images.
#include "api.h"
#include "dmlp.h"
#include "reorder.h"
#include "wkv.h"

using namespace cluie;

namespace {

Shape checked_shape(int height, int width, int channels) {
  require(height > 0 && width > 0 && int64_t(height) * width <= kMaxTokens, "expected 1 to 2^28 tokens");
  require(channels > 0 && channels % kChannelMultiple == 0, "expected a multiple of 8 channels");
  return {height, width, channels};
}

void check_order(const int32_t* order, int batch, int tokens) {
  require(std::all_of(order, order + size_t(batch) * tokens, [=](int32_t t) { return t >= 0 && t < tokens; }),
          "expected every entry of the order to be a token's index");
}

DmlpWeights checked_weights(const float* taps, int window, float scale) {
  require(window == 3 || window == 5 || window == 7, "expected a DMLP window of 3, 5 or 7");
  return {taps, window, scale};
}

}  // namespace

// `shares` may be null; the backward pass needs it.
CLUIE_API int cluie_wkv(const float* k, const float* v, const float* w, const int32_t* order, int batch,
                        int tokens, int channels, int threads, float* y, float* shares) {
  return guarded([&] {
    const size_t size = checked_shape(1, tokens, channels).size();
    check_order(order, batch, tokens);
    Pool pool(threads);
    WkvScan scan;
    for (size_t b = 0; b < size_t(batch); ++b) {
      scan.prepare({k + b * size, v + b * size, size_t(channels), w, order + b * tokens, tokens, channels}, pool);
      pool.run(scan.chunks(), [&](int chunk, int) {
        scan.walk(chunk, [=](int, size_t token, int c, const auto& state, auto weight) {
          store(y + b * size + token * channels + c, state.numerator / state.denominator);
          if (shares) store(shares + b * size + token * channels + c, weight / state.denominator);
        });
      });
    }
  });
}

CLUIE_API int cluie_wkv_backward(const float* v, const float* y, const float* shares, const float* grad_y,
                                 const int32_t* order, int batch, int tokens, int channels, float* grad_k,
                                 float* grad_v, float* grad_w) {
  return guarded([&] {
    const size_t size = checked_shape(1, tokens, channels).size();
    check_order(order, batch, tokens);
    std::fill_n(grad_w, channels, 0.f);
    for (size_t b = 0, at = 0; b < size_t(batch); ++b, at += size) {
      wkv_backward({v + at, y + at, shares + at, grad_y + at, grad_k + at, grad_v + at, grad_w},
                   order + b * tokens, tokens, channels);
    }
  });
}

// Also gives the stages before the order: `labels` (batch, tokens) and `ranks` (batch, clusters).
CLUIE_API int cluie_reorder(const float* x, int batch, int height, int width, int channels, int clusters,
                            int threads, int32_t* order, uint8_t* labels, int32_t* ranks) {
  return guarded([&] {
    const Shape shape = checked_shape(height, width, channels);
    require(clusters >= 1 && clusters <= kMaxClusters, "expected 1 to 32 clusters");
    Pool pool(threads);
    Reorder reorder;
    for (size_t b = 0; b < size_t(batch); ++b) {
      reorder.cluster(x + b * shape.size(), shape, clusters, pool);
      reorder.trace(order + b * shape.tokens());
      std::copy_n(reorder.labels(), shape.tokens(), labels + b * shape.tokens());
      std::copy_n(reorder.ranks(), clusters, ranks + b * clusters);
    }
  });
}

// `taps` is (window, window, channels).
CLUIE_API int cluie_dmlp(const float* x, const float* taps, float scale, int batch, int height, int width,
                         int channels, int window, int threads, float* out) {
  return guarded([&] {
    const Shape shape = checked_shape(height, width, channels);
    const DmlpWeights weights = checked_weights(taps, window, scale);
    Pool pool(threads);
    for (size_t at = 0; at < batch * shape.size(); at += shape.size()) dmlp(x + at, shape, weights, out + at, pool);
  });
}

CLUIE_API int cluie_dmlp_backward(const float* x, const float* taps, float scale, const float* grad_out,
                                  int batch, int height, int width, int channels, int window, float* grad_x,
                                  float* grad_taps, float* grad_scale) {
  return guarded([&] {
    const Shape shape = checked_shape(height, width, channels);
    const DmlpWeights weights = checked_weights(taps, window, scale);
    std::fill_n(grad_taps, window * window * channels, 0.f);
    *grad_scale = 0;
    for (size_t at = 0; at < batch * shape.size(); at += shape.size()) {
      dmlp_backward(x + at, shape, weights, grad_out + at, grad_x + at, grad_taps, grad_scale);
    }
  });
}
