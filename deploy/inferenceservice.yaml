apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: bert
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 4
    # Two batches of 32 in each replica. A lower target adds replicas before batches fill.
    scaleMetric: concurrency
    scaleTarget: 64
    model:
      runtime: trident
      modelFormat:
        name: trident
      protocolVersion: v2
      storageUri: pvc://models/bert # a folder with one file from trident build
      resources:
        limits:
          nvidia.com/gpu: "1"
