// CluieReorder(x), with the attribute `clusters`
#include "plugin.h"

namespace cluie {
namespace {

class ReorderPlugin final : public Plugin {
 public:
  ReorderPlugin() : Plugin({"CluieReorder", {Kind::kFeatures}, Kind::kIndices, {{"clusters", 8, 1, kMaxClusters}}}) {}

 private:
  std::unique_ptr<Plugin> fresh() const override { return make_reorder(); }
  int clusters() const { return signature().attributes[0].value; }

  void check(const Shapes& inputs) const override { expect_shape("x", inputs[0], {-1, -1, -1, -1}); }

  trt::DimsExprs output_shape(const trt::DimsExprs* inputs, trt::IExprBuilder& builder) const override {
    const trt::DimsExprs& x = inputs[0];
    if (x.nbDims != 4) throw std::invalid_argument("x has " + std::to_string(x.nbDims) + " axes; expected (B, H, W, C)");
    trt::DimsExprs order{};
    order.nbDims = 2;
    order.d[0] = x.d[0];
    order.d[1] = builder.operation(trt::DimensionOperation::kPROD, *x.d[1], *x.d[2]);
    return order;
  }

  size_t workspace(const trt::Dims& x) const override {
    return cluie_cuda_reorder_workspace(x.d[0], x.d[1], x.d[2], x.d[3], clusters());
  }

  int run(const trt::PluginTensorDesc* descriptions, bool half, const void* const* inputs, void* output,
          void* workspace, cudaStream_t stream) const override {
    const int64_t* x = descriptions[0].dims.d;
    return cluie_cuda_reorder(inputs[0], x[0], x[1], x[2], x[3], clusters(), half, static_cast<int32_t*>(output),
                              nullptr, nullptr, workspace, stream);
  }
};

}  // namespace

std::unique_ptr<Plugin> make_reorder() { return std::make_unique<ReorderPlugin>(); }

}  // namespace cluie
