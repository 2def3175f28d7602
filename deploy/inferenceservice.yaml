apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: bert
  annotations:
    serving.kserve.io/deploymentMode: Standard # RawDeployment in older releases of KServe
    serving.kserve.io/autoscalerClass: hpa
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 4
    # In percent of the CPU request. A thread spins while it waits for the GPU, so this follows the GPU's load.
    scaleMetric: cpu
    scaleTarget: 80
    # Longer than the pause before stopping, and the drain of up to 71 s after it.
    terminationGracePeriodSeconds: 80
    model:
      runtime: trident
      modelFormat:
        name: trident
      protocolVersion: v2
      storageUri: pvc://models/bert # a folder with one file from trident build
      resources:
        limits:
          nvidia.com/gpu: "1"
