# shellcheck shell=bash source=/dev/null
# As a login shell, but in the same folder and with the same input.
_work_folder=$PWD
[[ ! -r /etc/profile ]] || source /etc/profile </dev/null
for _profile in ~/.bash_profile ~/.bash_login ~/.profile; do
  [[ -r $_profile ]] || continue
  source "$_profile" </dev/null
  break
done
cd -- "$_work_folder" || exit
