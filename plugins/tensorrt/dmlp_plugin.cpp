// CluieDmlp(x, weight, scale)
#include "plugin.h"

namespace cluie {
namespace {

class DmlpPlugin final : public Plugin {
 public:
  DmlpPlugin() : Plugin({"CluieDmlp", {Kind::kFeatures, Kind::kFloat, Kind::kFloat}, Kind::kFeatures, {}}) {}

 private:
  std::unique_ptr<Plugin> fresh() const override { return make_dmlp(); }

  void check(const Shapes& inputs) const override {
    expect_shape("x", inputs[0], {-1, -1, -1, -1});
    expect_shape("weight", inputs[1], {inputs[0].d[3], -1, -1});
    const int64_t window = inputs[1].d[1];
    if ((window != 3 && window != 5 && window != 7) || inputs[1].d[2] != window) {
      throw std::invalid_argument("the window is " + std::to_string(window) + "x" + std::to_string(inputs[1].d[2]) +
                                  "; expected 3x3, 5x5 or 7x7");
    }
    if (inputs[2].nbDims) expect_shape("scale", inputs[2], {1});
  }

  size_t workspace(const trt::Dims& x) const override { return cluie_cuda_dmlp_workspace(x.d[0], x.d[1], x.d[2]); }

  int run(const trt::PluginTensorDesc* descriptions, bool half, const void* const* inputs, void* output,
          void* workspace, cudaStream_t stream) const override {
    const int64_t* x = descriptions[0].dims.d;
    return cluie_cuda_dmlp(inputs[0], static_cast<const float*>(inputs[1]), static_cast<const float*>(inputs[2]), x[0],
                           x[1], x[2], x[3], descriptions[1].dims.d[1], half, output, workspace, stream);
  }
};

}  // namespace

std::unique_ptr<Plugin> make_dmlp() { return std::make_unique<DmlpPlugin>(); }

}  // namespace cluie
