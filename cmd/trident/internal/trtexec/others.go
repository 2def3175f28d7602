package trtexec

import "strings"

// This file has the rest of the flags of trtexec 8.6, 10 and 11.

// ignored holds the flags without which the results are the same, each with the reason.
var ignored = byFlag(map[string]string{
	"explicitBatch":                            "the batch is always explicit",
	"useCudaGraph noCudaGraph":                 "a call on a GPU always uses a CUDA graph",
	"useSpinWait noSpinWait":                   "the driver chooses how to wait",
	"separateProfileRun":                       "layers are always timed in a run of their own",
	"threads":                                  "each stream always has a thread of its own",
	"exposeDMA":                                "transfers never overlap their own stream's work",
	"sleepTime":                                "a call starts at once; --idleTime sleeps between calls",
	"useManagedMemory":                         "tensors are always in the device's own memory",
	"persistentCacheRatio":                     "no part of the L2 cache is set aside",
	"allocationStrategy":                       "memory for temporaries always follows the shapes of the call",
	"timingCacheFile errorOnTimingCacheMiss":   "kernels and timings are kept in the engine file, and in the folder TRIDENT_CACHE_DIR",
	"noBuilderCache noCompilationCache":        "set TRIDENT_CACHE_DIR=off to build without the cache",
	"avgTiming minTiming maxTactics heuristic": "kernels are chosen by fixed rules, or timed as often as they need",
	"tilingOptimizationLevel l2LimitForTiling": "tiles come from a cost model, or with --builderOptimizationLevel=4 from timing",
	"tacticSources":                            `choose kernels with --target="cuda -tactic=..."`,
	"maxAuxStreams":                            "a call uses one stream",
	"sparsity":                                 "sparse weights are multiplied as dense ones",
	"profilingVerbosity nvtxMode":              "the layers are always described in full",
	"minShapesCalib optShapesCalib maxShapesCalib calibProfile": "a calibration cache holds for every shape",
	"refit": "every engine can be refitted",
	"stripWeights stripAllWeights weightless":                            "an engine file always holds its weights",
	"allowWeightStreaming weightStreamingBudget":                         "all the weights stay on the device",
	"versionCompatible vc":                                               "every engine file opens under a later Trident",
	"hardwareCompatibilityLevel runtimePlatform":                         "every engine file opens on any GPU and any system",
	"useRuntime excludeLeanRuntime leanDLLPath tempdir tempfileControls": "there is one runtime, and no engine file holds it",
	"asyncFileReader":                                                    "an engine file is read in one piece",
	"monitorMemory":                                                      "the log always gives the engine's memory",
	"directIO":                                                           "inputs and outputs are always dense and row-major",
	"decomposableAttentions":                                             "any attention without a fused kernel is spelled out",
	"distributiveIndependence":                                           "a row's result never depends on its place in the batch",
	"preview":                                                            "there are no preview features",
	"pluginInstanceNorm pi ignoreParsedPluginLibs enablePluginOverride":                              "no operator is a plugin",
	"uint8AsymmetricQuantizationDLA adjustForDLA reportCapabilityDLA dlaWorkspaceAllocationStrategy": "there is no DLA back end",
	"markDebug markUnfusedTensorsAsDebugTensors":                                                     "nothing reads the marks",
	"atol rtol accuracyAlgorithm":                                                                    "they belong to --loadRefOutputs",
	"tuningSearch tuningTimeOut tuningCacheFile":                                                     "they belong to --tuneBuildRoutes",
})

// refused holds the flags that could not be ignored without misleading, each with the reason.
var refused = byFlag(map[string]string{
	"plugins staticPlugins dynamicPlugins setPluginsToSerialize safetyPlugins": "TensorRT's plugins cannot be loaded\n  fix: register the operator with package frontend/custom",
	"uff uffInput uffNHWC deploy model output":                                 "only ONNX and .pt2 models are read\n  fix: convert the model, and pass --onnx=FILE",
	"batch maxBatch":                      "there is no implicit batch\n  fix: give the batch in --shapes, or in --minShapes, --optShapes and --maxShapes",
	"int4":                                "int4 precision is not supported\n  fix: use --fp16",
	"layerOutputTypes":                    "only the precision that a layer computes in can be set\n  fix: use --layerPrecisions",
	"layerDeviceTypes buildDLAStandalone": "there is no DLA back end\n  fix: to run operators on the CPU, pass --target=\"cuda -force_fallback=NAME\"",
	"safe restricted consistency dumpKernelText dumpCheckerBlob loadCheckerBlob reference remoteConfig remoteAutoTuningConfig": "there is no safety-certified runtime",
	"getPlanVersionOnly":                       "an engine is not one of TensorRT's plans\n  fix: trident inspect describes it",
	"timeDeserialize":                          "loading is not timed by itself\n  fix: leave it out: with --loadEngine the log gives that time",
	"timeRefit refitFromOnnx":                  "this command does not refit\n  fix: build from the new model, or call Engine.Refit in Go",
	"dumpRawBindingsToFile":                    "raw bindings are not written\n  fix: use --exportOutput, or trident run, which writes .npy",
	"saveDebugTensors saveAllDebugTensors":     "inner values are not written here\n  fix: trident compare writes them",
	"loadRefOutputs refPair accuracyThreshold": "outputs are not compared here\n  fix: trident optimize holds each variant to a tolerance",
	"setBuildRoute helpBuildRoute tuneBuildRoutes tuneBuildRouteFile saveAllEngines continue dryRun": "build routes are TensorRT's own\n  fix: --builderOptimizationLevel=5 times the kernels, and trident optimize tries each precision",
})

// byFlag gives each flag in a key, between spaces, that key's reason.
func byFlag(groups map[string]string) map[string]string {
	reasons := map[string]string{}
	for names, reason := range groups {
		for name := range strings.FieldsSeq(names) {
			reasons[name] = reason
		}
	}
	return reasons
}
