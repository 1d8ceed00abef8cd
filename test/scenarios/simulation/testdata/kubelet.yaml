# make kubeadm took this record of test/podrecord/pods.yaml. Do not edit it.
kubelet: v1.37.2
runtime: containerd://1.6.20
pods:

  cannot-pull:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ErrImagePull, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
      container app says failed to pull and unpack image "127.0.0.1:1/absent:1": failed to resolve reference "127.0.0.1:1/absent:1": failed to do request: Head "http://127.0.0.1:1/v2/absent/manifests/1": dial tcp 127.0.0.1:1: connect: connection refused
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ImagePullBackOff, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
      container app says Back-off pulling image "127.0.0.1:1/absent:1": ErrImagePull: failed to pull and unpack image "127.0.0.1:1/absent:1": failed to resolve reference "127.0.0.1:1/absent:1": failed to do request: Head "http://127.0.0.1:1/v2/absent/manifests/1": dial tcp 127.0.0.1:1: connect: connection refused
    warnings:
    - |-
      Failed: Error: ErrImagePull
    - |-
      Failed: Error: ImagePullBackOff
    - |-
      Failed: Failed to pull image "127.0.0.1:1/absent:1": failed to pull and unpack image "127.0.0.1:1/absent:1": failed to resolve reference "127.0.0.1:1/absent:1": failed to do request: Head "http://127.0.0.1:1/v2/absent/manifests/1": dial tcp 127.0.0.1:1: connect: connection refused

  configmap-missing:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting CreateContainerConfigError, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says configmap "absent" not found
    warnings:
    - |-
      Failed: Error: configmap "absent" not found

  crash-loop:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app terminated Error 1, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=1
      container app has image=local.test/busybox:local imageID containerID
      container app was terminated Error 1
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app terminated Error 1, ready=false started=false restarts=1
      container app has image=local.test/busybox:local imageID containerID
      container app was terminated Error 1
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting CrashLoopBackOff, ready=false started=false restarts=1
      container app has image=local.test/busybox:local imageID containerID
      container app says back-off 10s restarting failed container=app pod=crash-loop_NAMESPACE(UID)
      container app was terminated Error 1
    warnings:
    - |-
      BackOff: Back-off restarting failed container app in pod crash-loop_NAMESPACE(UID)

  deadline:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Failed DeadlineExceeded (Pod was active on the node longer than the specified deadline)
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated Error 143, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID

  deleted:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Failed
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated Error 143, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      gone

  deleted-before-mounting:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      deleting
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      deleting
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Failed
      deleting
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app terminated ContainerStatusUnknown 137, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says The container could not be located when the pod was terminated
    - |-
      gone
    warnings:
    - |-
      FailedMount: MountVolume.SetUp failed for volume "key" : secret "absent" not found

  deleted-during-init:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first running, ready=false started=true restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first running, ready=false started=true restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Failed
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first terminated Error 143, ready=false started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      gone

  deleted-slowly:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Failed
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated Error 137, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      gone

  deleted-while-waiting:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting CreateContainerConfigError, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says secret "absent" not found
    - |-
      phase Pending
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting CreateContainerConfigError, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says secret "absent" not found
    - |-
      phase Pending
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Failed
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app terminated ContainerStatusUnknown 137, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says The container could not be located when the pod was terminated
    - |-
      gone
    warnings:
    - |-
      Failed: Error: secret "absent" not found

  deleted-with-sidecar:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [proxy])
      condition Ready=False ContainersNotReady (containers with unready status: [proxy app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [proxy app])
      condition PodScheduled=True
      container proxy waiting PodInitializing, ready=false started=false restarts=0
      container proxy has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container proxy running, ready=true started=true restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container proxy running, ready=true started=true restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Failed
      deleting
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container proxy terminated Error 143, ready=false started=false restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app terminated Error 143, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      gone

  exit-0:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True PodCompleted
      condition Ready=False PodCompleted
      condition ContainersReady=False PodCompleted
      condition PodScheduled=True
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Succeeded
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True PodCompleted
      condition Ready=False PodCompleted
      condition ContainersReady=False PodCompleted
      condition PodScheduled=True
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID

  exit-0-on-failure:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Succeeded
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True PodCompleted
      condition Ready=False PodCompleted
      condition ContainersReady=False PodCompleted
      condition PodScheduled=True
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Succeeded
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True PodCompleted
      condition Ready=False PodCompleted
      condition ContainersReady=False PodCompleted
      condition PodScheduled=True
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID

  exit-3:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated Error 3, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Failed
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated Error 3, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID

  gate-false:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ReadinessGatesNotReady (corresponding condition of pod readiness gate "example.com/gate" does not exist.)
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition example.com/gate=False
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ReadinessGatesNotReady (corresponding condition of pod readiness gate "example.com/gate" does not exist.)
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition example.com/gate=False
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ReadinessGatesNotReady (the status of pod readiness gate "example.com/gate" is not "True", but False)
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  gate-set:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ReadinessGatesNotReady (corresponding condition of pod readiness gate "example.com/gate" does not exist.)
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition example.com/gate=True
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ReadinessGatesNotReady (corresponding condition of pod readiness gate "example.com/gate" does not exist.)
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition example.com/gate=True
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  gate-unset:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ReadinessGatesNotReady (corresponding condition of pod readiness gate "example.com/gate" does not exist.)
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  host-network:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  image-changed:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=1
      container app has image=local.test/busybox:next imageID containerID
      container app was terminated Error 143

  image-changed-to-absent:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ErrImagePull, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
      container app says failed to pull and unpack image "127.0.0.1:1/absent:1": failed to resolve reference "127.0.0.1:1/absent:1": failed to do request: Head "http://127.0.0.1:1/v2/absent/manifests/1": dial tcp 127.0.0.1:1: connect: connection refused
      container app was terminated Error 143
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ImagePullBackOff, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
      container app says Back-off pulling image "127.0.0.1:1/absent:1": ErrImagePull: failed to pull and unpack image "127.0.0.1:1/absent:1": failed to resolve reference "127.0.0.1:1/absent:1": failed to do request: Head "http://127.0.0.1:1/v2/absent/manifests/1": dial tcp 127.0.0.1:1: connect: connection refused
      container app was terminated Error 143
    warnings:
    - |-
      Failed: Error: ErrImagePull
    - |-
      Failed: Error: ImagePullBackOff
    - |-
      Failed: Failed to pull image "127.0.0.1:1/absent:1": failed to pull and unpack image "127.0.0.1:1/absent:1": failed to resolve reference "127.0.0.1:1/absent:1": failed to do request: Head "http://127.0.0.1:1/v2/absent/manifests/1": dial tcp 127.0.0.1:1: connect: connection refused

  init:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first second])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container second waiting PodInitializing, ready=false started=false restarts=0
      container second has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first second])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container second waiting PodInitializing, ready=false started=false restarts=0
      container second has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first second])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first running, ready=false started=true restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container second waiting PodInitializing, ready=false started=false restarts=0
      container second has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [second])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first terminated Completed 0, ready=true started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container second waiting PodInitializing, ready=false started=false restarts=0
      container second has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [second])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first terminated Completed 0, ready=true started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container second running, ready=false started=true restarts=0
      container second has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first terminated Completed 0, ready=true started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container second terminated Completed 0, ready=true started=false restarts=0
      container second has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container first terminated Completed 0, ready=true started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container second terminated Completed 0, ready=true started=false restarts=0
      container second has image=local.test/busybox:local imageID containerID
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  init-crash-loop:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first running, ready=false started=true restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first terminated Error 1, ready=false started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first running, ready=false started=true restarts=1
      container first has image=local.test/busybox:local imageID containerID
      container first was terminated Error 1
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first terminated Error 1, ready=false started=false restarts=1
      container first has image=local.test/busybox:local imageID containerID
      container first was terminated Error 1
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting CrashLoopBackOff, ready=false started=false restarts=1
      container first has image=local.test/busybox:local imageID containerID
      container first says back-off 10s restarting failed container=first pod=init-crash-loop_NAMESPACE(UID)
      container first was terminated Error 1
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    warnings:
    - |-
      BackOff: Back-off restarting failed container first in pod init-crash-loop_NAMESPACE(UID)

  init-fails:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first waiting PodInitializing, ready=false started=false restarts=0
      container first has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container first running, ready=false started=true restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container first terminated Error 3, ready=false started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Failed
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [first])
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container first terminated Error 3, ready=false started=false restarts=0
      container first has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local

  key-missing:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting CreateContainerConfigError, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says configmap "empty" not found
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting CreateContainerConfigError, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container app says couldn't find key absent in ConfigMap NAMESPACE/empty
    warnings:
    - |-
      Failed: Error: configmap "empty" not found
    - |-
      Failed: Error: couldn't find key absent in ConfigMap NAMESPACE/empty

  never-pull:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ErrImageNeverPull, ready=false started=false restarts=0
      container app has image=127.0.0.1:1/absent:1
      container app says Container image "127.0.0.1:1/absent:1" is not present with pull policy of Never
    warnings:
    - |-
      ErrImageNeverPull: Container image "127.0.0.1:1/absent:1" is not present with pull policy of Never
    - |-
      Failed: Error: ErrImageNeverPull

  never-ready:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app running, ready=false started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    warnings:
    - |-
      Unhealthy: Readiness probe failed:

  one-of-two-exits:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app other])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app other])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
      container other waiting ContainerCreating, ready=false started=false restarts=0
      container other has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
      container other running, ready=true started=true restarts=0
      container other has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app terminated Error 3, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
      container other running, ready=true started=true restarts=0
      container other has image=local.test/busybox:local imageID containerID

  oom-kill:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated OOMKilled 137, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Failed
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True
      condition Ready=False PodFailed
      condition ContainersReady=False PodFailed
      condition PodScheduled=True
      container app terminated OOMKilled 137, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID

  plain:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  probe-passes:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app running, ready=false started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  secret-arrives:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    warnings:
    - |-
      FailedMount: MountVolume.SetUp failed for volume "key" : secret "late" not found

  secret-missing:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    warnings:
    - |-
      FailedMount: MountVolume.SetUp failed for volume "key" : secret "absent" not found

  sidecar:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [proxy])
      condition Ready=False ContainersNotReady (containers with unready status: [proxy app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [proxy app])
      condition PodScheduled=True
      container proxy waiting PodInitializing, ready=false started=false restarts=0
      container proxy has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=False ContainersNotInitialized (containers with incomplete status: [proxy])
      condition Ready=False ContainersNotReady (containers with unready status: [proxy app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [proxy app])
      condition PodScheduled=True
      container proxy waiting PodInitializing, ready=false started=false restarts=0
      container proxy has image=local.test/busybox:local
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Pending
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container proxy running, ready=true started=true restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app waiting PodInitializing, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container proxy running, ready=true started=true restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container proxy running, ready=true started=true restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True PodCompleted
      condition Ready=False PodCompleted
      condition ContainersReady=False PodCompleted
      condition PodScheduled=True
      container proxy terminated Error 143, ready=false started=false restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Succeeded
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (pod sandbox is not ready)
      condition Initialized=True PodCompleted
      condition Ready=False PodCompleted
      condition ContainersReady=False PodCompleted
      condition PodScheduled=True
      container proxy terminated Error 143, ready=false started=false restarts=0
      container proxy has image=local.test/busybox:local imageID containerID
      container app terminated Completed 0, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID

  startup-probe:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app running, ready=false started=false restarts=0
      container app has image=local.test/busybox:local imageID containerID
    - |-
      phase Running
      has startTime hostIP hostIPs podIP podIPs qosClass
      condition PodReadyToStartContainers=True
      condition Initialized=True
      condition Ready=True
      condition ContainersReady=True
      condition PodScheduled=True
      container app running, ready=true started=true restarts=0
      container app has image=local.test/busybox:local imageID containerID

  volume-key-missing:
    statuses:
    - |-
      phase Pending
      has qosClass
    - |-
      phase Pending
      has qosClass
      condition PodScheduled=True
    - |-
      phase Pending
      has startTime hostIP hostIPs qosClass
      condition PodReadyToStartContainers=False PodSandboxNotReady (no pod sandbox exists)
      condition Initialized=True
      condition Ready=False ContainersNotReady (containers with unready status: [app])
      condition ContainersReady=False ContainersNotReady (containers with unready status: [app])
      condition PodScheduled=True
      container app waiting ContainerCreating, ready=false started=false restarts=0
      container app has image=local.test/busybox:local
    warnings:
    - |-
      FailedMount: MountVolume.SetUp failed for volume "settings" : configmap "keyless" not found
    - |-
      FailedMount: MountVolume.SetUp failed for volume "settings" : configmap references non-existent config key: absent
