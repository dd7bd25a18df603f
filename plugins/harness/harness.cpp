// Plays TensorRT's part: takes each plugin through creation, shapes, formats, workspace, clone, serialisation
// and enqueue, and compares what it wrote with a direct call of its kernel. It runs on a GPU, and on the host.
#include <NvInferRuntime.h>

#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trial.h"

using namespace nvinfer1;
using Type = DataType;

extern "C" IPluginCreatorInterface* const* getCreators(int32_t& count);
extern "C" void setLoggerFinder(ILoggerFinder* finder);

namespace {

struct Log final : ILogger, ILoggerFinder {
  std::string last;
  void log(Severity, const char* message) noexcept override { last = message; }
  ILogger* findLogger() override { return this; }
  bool said(const char* words) { return std::exchange(last, "").find(words) != std::string::npos; }
} logger;

struct Length final : IDimensionExpr, apiv::VDimensionExpr {
  int64_t value;
  explicit Length(int64_t value) : value(value) { mImpl = this; }
  bool isConstant() const override { return true; }
  int64_t getConstantValue() const override { return value; }
  bool isSizeTensor() const override { return false; }
};

struct Lengths final : IExprBuilder, apiv::VExprBuilder {
  std::list<Length> made;
  Lengths() { mImpl = this; }
  const IDimensionExpr* constant(int64_t value) override { return &made.emplace_back(value); }
  const IDimensionExpr* operation(DimensionOperation kind, const IDimensionExpr& a, const IDimensionExpr& b) override {
    EXPECT(kind == DimensionOperation::kPROD);
    return constant(a.getConstantValue() * b.getConstantValue());
  }
  const IDimensionExpr* declareSizeTensor(int32_t, const IDimensionExpr&, const IDimensionExpr&) override {
    EXPECT(!"no data-dependent shape");
    return nullptr;
  }
};

using trial::Operator;
using trial::Tensor;

Type type_of(const Tensor& tensor) {
  return tensor.kind == trial::kIndex ? Type::kINT32 : tensor.kind == trial::kHalf ? Type::kHALF : Type::kFLOAT;
}

DynamicPluginTensorDesc describe(const Tensor& tensor) {
  Dims dims{int32_t(tensor.shape.size()), {}};
  std::copy(tensor.shape.begin(), tensor.shape.end(), dims.d);
  return {{dims, type_of(tensor), TensorFormat::kLINEAR, 1.f}, dims, dims, dims};
}

IPluginCreatorV3One& creator_of(const std::string& name) {
  int32_t count = 0;
  IPluginCreatorInterface* const* creators = getCreators(count);
  const auto found = std::find_if(creators, creators + count, [&](IPluginCreatorInterface* creator) {
    return static_cast<IPluginCreatorV3One*>(creator)->getPluginName() == name;
  });
  EXPECT(found != creators + count);
  return *static_cast<IPluginCreatorV3One*>(*found);
}

std::unique_ptr<IPluginV3> create(const std::string& name, const std::vector<PluginField>& fields) {
  const PluginFieldCollection collection{int32_t(fields.size()), fields.data()};
  return std::unique_ptr<IPluginV3>(creator_of(name).createPlugin("layer", &collection, TensorRTPhase::kBUILD));
}

IPluginV3OneRuntime& runtime_of(IPluginV3& plugin) {
  return *static_cast<IPluginV3OneRuntime*>(plugin.getCapabilityInterface(PluginCapabilityType::kRUNTIME));
}

// Gives the workspace's size.
size_t check_building(IPluginV3& plugin, const Operator& test) {
  auto& core = *static_cast<IPluginV3OneCore*>(plugin.getCapabilityInterface(PluginCapabilityType::kCORE));
  EXPECT(core.getPluginName() == std::string(test.name) && core.getPluginVersion() == std::string("1"));
  EXPECT(core.getPluginNamespace() == std::string("cluie"));
  auto& build = *static_cast<IPluginV3OneBuild*>(plugin.getCapabilityInterface(PluginCapabilityType::kBUILD));
  const int32_t count = test.inputs.size();
  Lengths lengths;
  std::vector<Type> types;
  std::vector<DimsExprs> shapes;
  std::vector<DynamicPluginTensorDesc> tensors;
  for (const Tensor& input : test.inputs) {
    types.push_back(type_of(input));
    tensors.push_back(describe(input));
    DimsExprs& shape = shapes.emplace_back(DimsExprs{});
    for (const int64_t length : input.shape) shape.d[shape.nbDims++] = lengths.constant(length);
  }
  tensors.push_back(describe(test.output));

  Type type;
  DimsExprs shape{};
  EXPECT(build.getNbOutputs() == 1);
  EXPECT(build.getOutputDataTypes(&type, 1, types.data(), count) == 0 && type == type_of(test.output));
  EXPECT(build.getOutputShapes(shapes.data(), count, nullptr, 0, &shape, 1, lengths) == 0);
  EXPECT(shape.nbDims == int(test.output.shape.size()));
  for (int i = 0; i < shape.nbDims; ++i) EXPECT(shape.d[i]->getConstantValue() == test.output.shape[i]);
  for (int position = 0; position <= count; ++position) {
    EXPECT(build.supportsFormatCombination(position, tensors.data(), count, 1));
    auto wrong_type = tensors, wrong_format = tensors;
    wrong_type[position].desc.type = Type::kINT8;
    wrong_format[position].desc.format = TensorFormat::kHWC8;
    EXPECT(!build.supportsFormatCombination(position, wrong_type.data(), count, 1));
    EXPECT(!build.supportsFormatCombination(position, wrong_format.data(), count, 1));
  }
  for (int input = 0; input < count; ++input) {
    auto wrong = tensors;
    wrong[input].desc.dims.nbDims += 1;
    EXPECT(build.configurePlugin(wrong.data(), count, &wrong[count], 1) != 0 && logger.said("expected"));
  }
  EXPECT(build.configurePlugin(tensors.data(), count - 1, &tensors[count], 1) != 0 && logger.said("inputs"));
  EXPECT(build.configurePlugin(tensors.data(), count, &tensors[count], 1) == 0);
  const size_t bytes = build.getWorkspaceSize(tensors.data(), count, &tensors[count], 1);
  tensors[0].desc.dims.d[1] = -1;  // a dynamic length is sized by its largest
  EXPECT(bytes > 0 && build.getWorkspaceSize(tensors.data(), count, &tensors[count], 1) == bytes);
  return bytes;
}

void check(const Operator& test) {
  std::vector<PluginField> fields;
  if (test.name == std::string("CluieReorder")) fields.emplace_back("clusters", &trial::kClusters, PluginFieldType::kINT32, 1);
  std::unique_ptr<IPluginV3> plugin = create(test.name, fields);
  EXPECT(plugin);
  plugin.reset(plugin->clone());
  const size_t workspace_bytes = check_building(*plugin, test);
  const PluginFieldCollection* stored = runtime_of(*plugin).getFieldsToSerialize();
  EXPECT(stored);
  plugin.reset(creator_of(test.name).createPlugin("layer", stored, TensorRTPhase::kRUNTIME));
  plugin.reset(runtime_of(*plugin).attachToContext(nullptr));

  std::vector<PluginTensorDesc> descriptions;
  for (const Tensor& input : test.inputs) descriptions.push_back(describe(input).desc);
  const PluginTensorDesc output = describe(test.output).desc;
  IPluginV3OneRuntime& runtime = runtime_of(*plugin);
  EXPECT(runtime.onShapeChange(descriptions.data(), descriptions.size(), &output, 1) == 0);
  const auto enqueue = [&](const void* const* inputs, void* result, void* workspace, cudaStream_t stream) {
    return runtime.enqueue(descriptions.data(), &output, inputs, &result, workspace, stream);
  };
  trial::check(test, enqueue, workspace_bytes);
}

void check_bad_attributes() {
  const int64_t values[] = {0, -1, 33, int64_t(1) << 32 | 8};
  for (const int64_t& value : values) {
    EXPECT(!create("CluieReorder", {{"clusters", &value, PluginFieldType::kINT64, 1}}) && logger.said("expected 1 to 32"));
  }
  for (const PluginField& field : {PluginField("clusters", values, PluginFieldType::kFLOAT32, 1),
                                   PluginField("clusters", values, PluginFieldType::kINT64, 2),
                                   PluginField("clusters", nullptr, PluginFieldType::kINT64, 1)}) {
    EXPECT(!create("CluieReorder", {field}) && logger.said("not one integer"));
  }
  std::printf("bad attributes: ok\n");
}

}  // namespace

int main() {
  setLoggerFinder(&logger);
  for (const bool half : {false, true}) {
    for (const Operator& test : trial::operators(half)) check(test);
  }
  check_bad_attributes();
}
