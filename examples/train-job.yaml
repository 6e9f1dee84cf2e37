# Four workers fit /data/*.parquet together, and worker 0 publishes to /models/disks.
# Build an image with `pip install .`, and name it and your two volume claims below.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: train
---
# TensorFlow's server runs whatever it is sent, so only the workers may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: train
spec:
  podSelector:
    matchLabels:
      job-name: train
  ingress:
    - from:
        - podSelector:
            matchLabels:
              job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 0 # A worker cannot rejoin: run the whole Job again.
  activeDeadlineSeconds: 3600
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
      containers:
        - name: worker
          image: growthcast:local
          command:
            - sh
            - -c
            - exec growthcast train /data/*.parquet --by volume --distributed --out /models/disks
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["train-0.train:2222", "train-1.train:2222",
                "train-2.train:2222", "train-3.train:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
          resources:
            requests: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
            - { name: models, mountPath: /models }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: data } }
        - { name: models, persistentVolumeClaim: { claimName: models } }
        - { name: scratch, emptyDir: {} }
