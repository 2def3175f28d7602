# For KServe's Standard mode, which was called RawDeployment. Knative mode refuses a lifecycle.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: trident
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - name: trident
      version: "1"
      autoSelect: true
  protocolVersions:
    - v2
  containers:
    - name: kserve-container
      image: trident # built from the Dockerfile, and pushed to where the cluster pulls from
      args:
        - serve
        - /mnt/models
        - --name={{.Name}}
        - --listen=:8080
        - --target=cuda # so that a pod whose GPU cannot be used fails, and does not serve from its CPU
      ports:
        - containerPort: 8080
          protocol: TCP
      # The server listens once its models are loaded, which may take up to ten minutes.
      startupProbe:
        httpGet:
          path: /v2/health/live
          port: 8080
        periodSeconds: 2
        failureThreshold: 300
      # This fails after a CUDA error that only a new process mends.
      livenessProbe:
        httpGet:
          path: /v2/health/live
          port: 8080
        timeoutSeconds: 5
      readinessProbe:
        httpGet:
          path: /v2/health/ready
          port: 8080
      # The pod leaves its Service's endpoints a moment after it is told to stop.
      lifecycle:
        preStop:
          exec:
            command: [sleep, "5"]
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      resources:
        requests:
          cpu: "1"
          memory: 2Gi
        limits:
          cpu: "8"
          memory: 8Gi
