# A user has moved a mail out of Junk. Deleting or sorting spam does not make it ham.
require ["vnd.dovecot.pipe", "copy", "environment", "imapsieve", "special-use", "variables"];

if environment :matches "imap.mailbox" "*" {
  set "target" "${1}";
}
if anyof (
  specialuse_exists "${target}" "\\Trash",
  specialuse_exists "${target}" "\\Junk",
  string :matches "${target}"
    ["Trash*", "INBOX?Trash*", "Deleted Items", "Deleted Messages", "Junk*", "Spam"]
) {
  stop;
}
pipe :copy :try "stream-nb-teach" ["ham"];
