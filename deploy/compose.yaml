# Profiles one service. Set the app's image, then:
#
#   export PF2_BPF_TOKEN=$(openssl rand -hex 16)
#   docker compose up                   # and open http://127.0.0.1:51502/?token=$PF2_BPF_TOKEN
services:
  app:
    image: localhost/my-app:latest
    volumes:
      - socket:/run/pf2-bpf:ro # only for the gem's Pf2::BPF.profile

  # No CPU limit: a profiler that is throttled while it reads a process can hold that process up.
  profiler:
    image: localhost/pf2-bpf:0.1.0
    command: [agent]
    pid: service:app
    restart: unless-stopped # it ends with the app's pid namespace
    read_only: true
    cap_drop: [ALL]
    cap_add: [BPF, PERFMON, SYS_PTRACE] # and SYS_ADMIN where kernel.perf_event_paranoid is 3 or more
    security_opt:
      - no-new-privileges:true
      - seccomp:unconfined # some runtimes' default denies bpf and perf_event_open
    environment:
      PF2_BPF_DIR: /var/lib/pf2-bpf
      PF2_BPF_KEEP: 1G
      PF2_BPF_LISTEN: 0.0.0.0:51502
      PF2_BPF_TOKEN: ${PF2_BPF_TOKEN:?set it to a secret of your own}
      PF2_BPF_SOCKET: /run/pf2-bpf/agent.sock
    ports:
      - 127.0.0.1:51502:51502
    volumes:
      - recordings:/var/lib/pf2-bpf
      - socket:/run/pf2-bpf

volumes:
  recordings:
  socket:
