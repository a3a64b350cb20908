# A user has moved a mail to Junk.
require ["vnd.dovecot.pipe", "copy"];

pipe :copy :try "stream-nb-teach" ["spam"];
