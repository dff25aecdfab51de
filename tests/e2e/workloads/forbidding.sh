#!/bin/bash
# forbidding.sh PROGRAM
# Records under SELinux policies that deny one class each, and then under both modes of lockdown.
# None of that can be undone, so it runs only in the guest of scripts/vm-run, booted with security=selinux.
set -eu
[ -d /run/vm ] || exit 125
program=$1
mount -t selinuxfs none /sys/fs/selinux
mount -t securityfs none /sys/kernel/security

record() {
    local status=0
    echo "== $1"
    "$program" --mode cpu -d 100ms -o /tmp/out.pf2 2>&1 || status=$?
    echo "status $status"
}

# deny CLASS PERMISSIONS: every process has one type, which may use each class that the policy does not name.
deny() {
    cat >/tmp/policy.cil <<END
(handleunknown allow) (mls false)
(class process (transition dyntransition)) (class $1 ($2)) (classorder (process $1))
(user user_u) (role role_r) (type any_t) (userrole user_u role_r) (roletype role_r any_t)
(sensitivity s0) (sensitivityorder (s0)) (userlevel user_u (s0)) (userrange user_u ((s0) (s0)))
(context any (user_u role_r any_t ((s0) (s0))))
(sid kernel) (sid security) (sid unlabeled) (sidorder (kernel security unlabeled))
(sidcontext kernel any) (sidcontext security any) (sidcontext unlabeled any)
(allow any_t self (process (all)))
END
    secilc -c "$(cat /sys/fs/selinux/policyvers)" -o /tmp/policy -f /dev/null /tmp/policy.cil
    dd if=/tmp/policy of=/sys/fs/selinux/load bs=1M status=none
    echo 1 >/sys/fs/selinux/enforce
    record "$1"
    echo 0 >/sys/fs/selinux/enforce
}

deny bpf "map_create map_read map_write prog_load prog_run"
deny perf_event "open cpu kernel tracepoint read write"
for mode in integrity confidentiality; do
    echo $mode >/sys/kernel/security/lockdown
    record $mode
done
