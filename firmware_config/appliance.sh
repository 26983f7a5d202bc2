#!/bin/bash
# Make a fresh root into the image's appliance: read-only, and off the network unless the boot partition has a key.
set -euo pipefail
umask 022
cp -r --no-preserve=mode "$(dirname "$0")/appliance/." /
chmod 440 /etc/sudoers.d/lipbeam
units=/etc/systemd/system

id pi >/dev/null 2>&1 || useradd --create-home --shell /bin/bash pi
usermod --password '*' pi
usermod --password '*' root
echo lipbeam >/etc/hostname
grep -qw lipbeam /etc/hosts || echo '127.0.1.1 lipbeam' >>/etc/hosts
rm -f /etc/ssh/ssh_host_*
: >/etc/machine-id

# The kernel mounts the root read-only, and nothing then mounts it otherwise.
[ ! -f /boot/firmware/cmdline.txt ] || sed -i -E 's/(^| )r[ow]\b//g; 1s/$/ ro/' /boot/firmware/cmdline.txt
systemctl mask systemd-remount-fs.service ssh.socket ssh-hostkeys-generate.service sshd-keygen.service \
    alsa-state.service alsa-restore.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer
for folder in /var/lib/systemd /var/lib/iwd /var/lib/sudo /var/log /var/tmp; do
    mkdir -p "$folder"
    mount=$(systemd-escape --path --suffix=mount "$folder")
    printf '[Mount]\nWhat=tmpfs\nWhere=%s\nType=tmpfs\nOptions=size=16M,mode=%s\n\n[Install]\nWantedBy=local-fs.target\n' \
        "$folder" "$(stat -c %a "$folder")" >"$units/$mount"
    systemctl enable "$mount"
done

for unit in {ssh,iwd,systemd-{networkd,networkd-wait-online,resolved,timesyncd}}.service systemd-networkd.socket; do
    mkdir -p "$units/$unit.d"
    printf '[Unit]\nRequiresMountsFor=/boot/firmware\nConditionPathExists=/boot/firmware/lipbeam/authorized_keys\n' \
        >"$units/$unit.d/lipbeam.conf"
done
systemctl enable lipbeam-access.service ssh.service iwd.service systemd-networkd.service
