// The IPluginV3 base that the three adapters share, for TensorRT 10.3 to 11. No exception leaves it.
#pragma once

#include <NvInferRuntime.h>
#include <NvInferVersion.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "../cuda/kernels.h"

#if NV_TENSORRT_MAJOR < 10 || (NV_TENSORRT_MAJOR == 10 && NV_TENSORRT_MINOR < 3)
#error "The plugins need TensorRT 10.3 or later; on a Jetson, that is JetPack 6.1 or later."
#endif

namespace cluie {

namespace trt = nvinfer1;

constexpr const char* kVersion = "1";
constexpr const char* kNamespace = "cluie";

// The type of an input or of the one output.
enum class Kind { kFeatures, kFloat, kIndices };  // features are FP32 or FP16, like the first input

struct Attribute {
  const char* name;
  int64_t value, lowest, highest;
};

struct Signature {
  const char* name;
  std::vector<Kind> inputs;
  Kind output;
  std::vector<Attribute> attributes;
};

using Shapes = std::vector<trt::Dims>;

void log_error(const char* plugin, const char* message) noexcept;
void set_logger_finder(trt::ILoggerFinder* finder) noexcept;

// Throws unless `dims` is `expected`, where -1 on either side stands for any length.
void expect_shape(const char* what, const trt::Dims& dims, const std::vector<int64_t>& expected);

class Plugin : public trt::IPluginV3,
               public trt::IPluginV3OneCore,
               public trt::IPluginV3OneBuild,
               public trt::IPluginV3OneRuntime {
 public:
  explicit Plugin(Signature signature) : signature_(std::move(signature)) {}

  const Signature& signature() const { return signature_; }
  void read_fields(const trt::PluginFieldCollection* fields);

  trt::IPluginCapability* getCapabilityInterface(trt::PluginCapabilityType type) noexcept override;
  trt::IPluginV3* clone() noexcept override;

  const char* getPluginName() const noexcept override { return signature_.name; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return kNamespace; }

  int32_t getNbOutputs() const noexcept override { return 1; }
  int32_t getOutputDataTypes(trt::DataType* outputs, int32_t output_count, const trt::DataType* inputs,
                             int32_t input_count) const noexcept override;
  int32_t getOutputShapes(const trt::DimsExprs* inputs, int32_t input_count, const trt::DimsExprs*, int32_t,
                          trt::DimsExprs* outputs, int32_t output_count, trt::IExprBuilder& builder) noexcept override;
  bool supportsFormatCombination(int32_t position, const trt::DynamicPluginTensorDesc* tensors, int32_t input_count,
                                 int32_t output_count) noexcept override;
  int32_t configurePlugin(const trt::DynamicPluginTensorDesc* inputs, int32_t input_count,
                          const trt::DynamicPluginTensorDesc*, int32_t output_count) noexcept override;
  size_t getWorkspaceSize(const trt::DynamicPluginTensorDesc* inputs, int32_t input_count,
                          const trt::DynamicPluginTensorDesc*, int32_t) const noexcept override;

  int32_t onShapeChange(const trt::PluginTensorDesc* inputs, int32_t input_count, const trt::PluginTensorDesc*,
                        int32_t output_count) noexcept override;
  int32_t enqueue(const trt::PluginTensorDesc* descriptions, const trt::PluginTensorDesc*, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t stream) noexcept override;
  trt::IPluginV3* attachToContext(trt::IPluginResourceContext*) noexcept override { return clone(); }
  const trt::PluginFieldCollection* getFieldsToSerialize() noexcept override;

 protected:
  virtual std::unique_ptr<Plugin> fresh() const = 0;
  virtual void check(const Shapes& inputs) const = 0;  // throws
  virtual trt::DimsExprs output_shape(const trt::DimsExprs* inputs, trt::IExprBuilder&) const { return inputs[0]; }
  virtual size_t workspace(const trt::Dims& first_input) const = 0;
  virtual int run(const trt::PluginTensorDesc* descriptions, bool half, const void* const* inputs, void* output,
                  void* workspace, cudaStream_t stream) const = 0;

 private:
  template <class Body>
  int32_t guarded(Body body) const noexcept;
  void expect_counts(int32_t inputs, int32_t outputs) const;

  Signature signature_;
  std::vector<trt::PluginField> fields_;
  trt::PluginFieldCollection collection_{};
};

std::unique_ptr<Plugin> make_wkv();
std::unique_ptr<Plugin> make_reorder();
std::unique_ptr<Plugin> make_dmlp();

}  // namespace cluie
