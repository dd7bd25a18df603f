// CluieWkv(k, v, w, order)
#include "plugin.h"

namespace cluie {
namespace {

class WkvPlugin final : public Plugin {
 public:
  WkvPlugin() : Plugin({"CluieWkv", {Kind::kFeatures, Kind::kFeatures, Kind::kFloat, Kind::kIndices}, Kind::kFeatures, {}}) {}

 private:
  std::unique_ptr<Plugin> fresh() const override { return make_wkv(); }

  void check(const Shapes& inputs) const override {
    expect_shape("k", inputs[0], {-1, -1, -1});
    const int64_t* k = inputs[0].d;
    expect_shape("v", inputs[1], {k[0], k[1], k[2]});
    expect_shape("w", inputs[2], {k[2]});
    expect_shape("order", inputs[3], {k[0], k[1]});
  }

  size_t workspace(const trt::Dims& k) const override { return cluie_cuda_wkv_workspace(k.d[0], k.d[1], k.d[2]); }

  int run(const trt::PluginTensorDesc* descriptions, bool half, const void* const* inputs, void* output,
          void* workspace, cudaStream_t stream) const override {
    const int64_t* k = descriptions[0].dims.d;
    return cluie_cuda_wkv(inputs[0], inputs[1], static_cast<const float*>(inputs[2]), static_cast<const int32_t*>(inputs[3]),
                          k[0], k[1], k[2], half, output, nullptr, workspace, stream);
  }
};

}  // namespace

std::unique_ptr<Plugin> make_wkv() { return std::make_unique<WkvPlugin>(); }

}  // namespace cluie
