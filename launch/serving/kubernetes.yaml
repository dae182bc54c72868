# TF Serving over a volume of numbered exports, as `zoo export --export_dir` writes them.
# Set claimName, then: kubectl apply -f kubernetes.yaml. See docs/serving.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zoo-model
spec:
  replicas: 2
  selector:
    matchLabels:
      app: zoo-model
  template:
    metadata:
      labels:
        app: zoo-model
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
      containers:
        - name: tensorflow-serving
          image: tensorflow/serving:2.19.1
          command: [tensorflow_model_server]
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_name=model
            - --model_base_path=/exports
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # The metadata is there only once a version has loaded and warmed up.
          readinessProbe:
            httpGet: {path: /v1/models/model/metadata, port: rest}
            periodSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: exports, mountPath: /exports, readOnly: true}
      volumes:
        # Replicas on several nodes need a claim that is ReadOnlyMany or ReadWriteMany.
        - name: exports
          persistentVolumeClaim: {claimName: zoo-exports, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: zoo-model
spec:
  selector:
    app: zoo-model
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
