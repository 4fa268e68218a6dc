# One pod serves a model, and a job pulls it. docs/deploying.md has the steps.
apiVersion: v1
kind: Service
metadata:
  name: model
spec:
  clusterIP: None # each pod gets a name, since all of a session's connections must reach one agent
  selector: {app: model}
  ports:
    - {name: ferry, port: 7400}
    - {name: metrics, port: 9400}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: model
spec:
  serviceName: model
  selector:
    matchLabels: {app: model}
  template:
    metadata:
      labels: {app: model}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: registry.example.com/ferry
          args: ["serve", "/model", "--listen", ":7400", "--metrics", ":9400", "--log", "info"]
          env:
            - name: FERRY_SECRET
              valueFrom:
                secretKeyRef: {name: ferry, key: secret}
          ports:
            - {name: ferry, containerPort: 7400}
            - {name: metrics, containerPort: 9400}
          readinessProbe:
            tcpSocket: {port: ferry}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
      volumes:
        - name: model
          persistentVolumeClaim: {claimName: model, readOnly: true}
---
# In a real workload this container is an init container, and the next one reads the copy.
apiVersion: batch/v1
kind: Job
metadata:
  name: pull
spec:
  template:
    spec:
      restartPolicy: OnFailure # a pull that is run again resumes
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pull
          image: registry.example.com/ferry
          args: ["pull", "model-0.model:7400", "/copy/model"]
          env:
            - name: FERRY_SECRET
              valueFrom:
                secretKeyRef: {name: ferry, key: secret}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: copy, mountPath: /copy}
      volumes:
        - name: copy
          emptyDir: {}
