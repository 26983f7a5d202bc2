# METABEGIN
# X-Env-Layer-Name: lipbeam
# X-Env-Layer-Desc: The lipbeam speakerphone, on a read-only root
# X-Env-Layer-Version: 1.0.0
# X-Env-Layer-Requires: trixie-minbase
# METAEND
---
mmdebstrap:
  packages:
    - iw
    - sudo
  customize-hooks:
    - cp -r @BUNDLE@ "$1/root/bundle"
    - chroot "$1" /root/bundle/install.sh @BOARD@ @CARD@
    - chroot "$1" /root/bundle/appliance.sh
    - rm -r "$1/root/bundle"
